import * as z from 'zod';
import { decimal, flag, reference, wholeNumber } from '../../domain/input.ts';

/** EC2 takes 50, and a machine needs at least four of Poolwright's. */
const MAX_TAGS = 46;

const volumeFields = {
  type: z.enum(['gp3', 'gp2', 'io2', 'io1', 'st1', 'sc1', 'standard']).optional().describe('The EBS volume type.'),
  iops: wholeNumber(100, 256_000).optional().describe('Provisioned I/O operations a second, for gp3, io1 and io2.'),
  throughputMibps: wholeNumber(125, 2000).optional().describe('Provisioned throughput in MiB/s, for gp3.'),
  encrypted: flag.optional().describe("Whether to encrypt the volume. The default is the account's."),
  kmsKey: reference.optional().describe('Id, alias or ARN of the KMS key. It turns encryption on.'),
  deleteOnTermination: flag
    .optional()
    .describe('With false, the volume outlives its machine. Required where the image says false.'),
};
const sizeGb = wholeNumber(1, 65_536).describe('The size in GiB.');

const rootVolumeSchema = z.strictObject({ sizeGb: sizeGb.optional(), ...volumeFields });
export type Volume = z.infer<typeof rootVolumeSchema>;

const dataVolumeSchema = z.strictObject({
  device: z
    .string()
    .regex(/^(\/dev\/)?(sd|xvd)[a-z]{1,2}$/, 'must be a device name such as /dev/sdf')
    .describe('The device name, such as /dev/sdf.'),
  sizeGb,
  ...volumeFields,
});

const tagKey = z
  .string()
  .min(1, 'must not be empty')
  .max(128, 'must be at most 128 characters')
  .regex(
    /^(?!Name$|[aA][wW][sS]:|poolwright:)/,
    'is reserved, as are Name and all that start with aws: or poolwright:',
  );
const tagValue = z.string({ error: 'must be text; put it in quotes' }).max(256, 'must be at most 256 characters');

const fields = z.strictObject({
  instanceType: reference.optional().describe('Such as m7i.large. Required unless the launch template has one.'),
  image: reference.optional().describe('Id or exact name of the AMI. Required unless the launch template has one.'),
  imageOwner: z
    .string({ error: 'must be text; put an account id in quotes' })
    .regex(/^(self|amazon|aws-marketplace|\d{12})$/, 'must be self, amazon, aws-marketplace or a 12-digit account id')
    .optional()
    .describe('Whose AMI an image name means: self (the default), amazon, aws-marketplace or an account id.'),
  subnet: reference.describe('Id or Name tag of the subnet.'),
  zone: reference.optional().describe('Name or id of the availability zone. It picks among subnets that share a name.'),
  securityGroups: z
    .array(reference)
    .max(16, 'must have at most 16 entries')
    .optional()
    .describe("Ids or names of security groups. The default is the launch template's, else the VPC's default group."),
  publicIp: flag.optional().describe("Whether to assign a public IPv4 address. The default is the subnet's."),
  sourceDestCheck: flag.optional().describe('With false, initialize turns the source/destination check off.'),
  instanceProfile: reference.optional().describe('Name or ARN of the IAM instance profile.'),
  keyPair: reference.optional().describe('Name or id of the SSH key pair.'),
  rootVolume: rootVolumeSchema.optional().describe("Changes to the image's root volume."),
  dataVolumes: z
    .array(dataVolumeSchema)
    .max(26, 'must have at most 26 entries')
    .optional()
    .describe('More EBS volumes, which by default are deleted with the machine.'),
  launchTemplate: reference.optional().describe('Id or name of a launch template. The other fields override it.'),
  launchTemplateVersion: z
    .union([wholeNumber(1, 1_000_000), z.enum(['$Default', '$Latest'])], 'must be a number, $Default or $Latest')
    .optional()
    .describe('A number, $Default (the default) or $Latest. The number behind it is pinned per revision.'),
  spot: flag.optional().describe('Whether to launch spot instances, which are terminated when interrupted.'),
  spotMaxPrice: decimal(z.number().min(0.001, 'must be at least 0.001'))
    .optional()
    .describe('The most to pay, in US dollars an hour. The default is the on-demand price.'),
  metadataHopLimit: wholeNumber(1, 64)
    .optional()
    .describe('How many hops an IMDSv2 reply may travel; 2 lets pods reach it.'),
  tags: z.record(tagKey, tagValue).optional().describe('More tags for the instance, its volumes and its interfaces.'),
});
export type Template = z.infer<typeof fields>;

export const templateSchema = fields.superRefine((template, context) => {
  const refuse = (path: PropertyKey[], message: string): void => context.addIssue({ code: 'custom', path, message });

  if (!template.launchTemplate) {
    if (!template.instanceType) refuse(['instanceType'], 'is required, unless a launchTemplate has one');
    if (!template.image) refuse(['image'], 'is required, unless a launchTemplate has one');
    if (template.launchTemplateVersion) refuse(['launchTemplateVersion'], 'needs a launchTemplate');
  }
  if (Object.keys(template.tags ?? {}).length > MAX_TAGS) refuse(['tags'], `must have at most ${MAX_TAGS} entries`);

  const { rootVolume = {}, dataVolumes = [] } = template;
  const checkVolume = (volume: Volume, path: PropertyKey[]): void => {
    if (volume.kmsKey && volume.encrypted === false) refuse([...path, 'kmsKey'], 'contradicts encrypted: false');
  };
  checkVolume(rootVolume, ['rootVolume']);
  dataVolumes.forEach((volume, index) => {
    checkVolume(volume, ['dataVolumes', index]);
    const isRepeat = dataVolumes.findIndex(({ device }) => device === volume.device) < index;
    if (isRepeat) refuse(['dataVolumes', index, 'device'], 'is used by an earlier volume');
  });
});
