import * as z from 'zod';
import { reference } from './input.ts';

const flagValueSchema = z.preprocess(
  (value) => (typeof value === 'boolean' || typeof value === 'number' ? String(value) : value),
  z.string({ error: 'must be one value, as on a command line; join several with commas' }),
);

const kubeadmSchema = z.strictObject({
  type: z.literal('kubeadm'),
  apiServerEndpoint: reference
    .refine((value) => /^([\w.-]+|\[[\da-f:]+\]):\d+$/i.test(value), 'must be host:port')
    .optional()
    .describe("The API address that nodes use, as host:port. By default the kubeconfig's."),
  tokenGroups: z
    .array(
      z.string().regex(/^system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]$/, 'must start with "system:bootstrappers:"'),
    )
    .optional()
    .describe("The bootstrap token's extra groups. By default kubeadm's."),
  kubeletArgs: z
    .record(z.string().regex(/^[a-z][a-z0-9-]*$/, 'must be a flag name without its dashes'), flagValueSchema)
    .optional()
    .describe('Extra kubelet flags.'),
});
export type KubeadmBootstrap = z.infer<typeof kubeadmSchema>;

/** `custom` generates nothing; it only sets the groups of the token that the user's own installer gets. */
export const bootstrapSchema = z.preprocess(
  (value) => (typeof value === 'string' ? { type: value } : value),
  z.discriminatedUnion(
    'type',
    [kubeadmSchema, z.strictObject({ type: z.literal('custom'), tokenGroups: kubeadmSchema.shape.tokenGroups })],
    { error: 'must be kubeadm or custom' },
  ),
);
export type Bootstrap = z.infer<typeof bootstrapSchema>;
