import * as z from 'zod';
import type { Ignition } from '../../domain/ignition.ts';
import { FieldError, parseInput } from '../../domain/input.ts';

const SCRIPT_PATH = '/etc/poolwright-join.sh';
const UNIT_NAME = 'poolwright-join.service';

/** Ordered after the target that wants it, so that the user's own units have run, such as one that installs kubeadm. */
const UNIT = `[Unit]
Description=Join the Kubernetes cluster
Wants=network-online.target
After=network-online.target multi-user.target

[Service]
Type=oneshot
ExecStart=/bin/sh ${SCRIPT_PATH}
StandardOutput=journal+console

[Install]
WantedBy=multi-user.target
`;

const notTheJoins = (taken: string): z.ZodString => z.string().refine((it) => it !== taken, 'is taken by the join');

/** Only what the join touches or depends on. */
const configSchema = z.looseObject({
  ignition: z.looseObject({
    // Version 2.0 enables units with another field.
    version: z.string().regex(/^(2\.[1-9]|3\.\d+)\.\d+(-experimental)?$/, 'must be 2.1.0 or later, such as 3.3.0'),
    config: z.looseObject({ replace: z.looseObject({ source: z.string().nullish() }).nullish() }).nullish(),
  }),
  storage: z.looseObject({ files: z.array(z.looseObject({ path: notTheJoins(SCRIPT_PATH) })).nullish() }).nullish(),
  systemd: z.looseObject({ units: z.array(z.looseObject({ name: notTheJoins(UNIT_NAME) })).nullish() }).nullish(),
});

/** Adds the script to the user's Ignition config, and a unit that runs it. */
export function withJoinUnit(own: Ignition, script: string): string {
  const { ignition, storage, systemd, ...rest } = parseInput(configSchema, own, ['template', 'userData']);
  if (ignition.config?.replace?.source) {
    const problem = 'has ignition.config.replace, which would discard the join; use merge (append in version 2)';
    throw new FieldError(['template', 'userData'], problem);
  }
  const file = {
    ...(ignition.version.startsWith('2.') && { filesystem: 'root' }),
    path: SCRIPT_PATH,
    mode: 0o600,
    contents: { source: `data:;base64,${Buffer.from(script).toString('base64')}` },
  };
  const unit = { name: UNIT_NAME, enabled: true, contents: UNIT };
  return JSON.stringify({
    ignition,
    ...rest,
    storage: { ...storage, files: [...(storage?.files ?? []), file] },
    systemd: { ...systemd, units: [...(systemd?.units ?? []), unit] },
  });
}
