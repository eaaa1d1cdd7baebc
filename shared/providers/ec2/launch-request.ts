import { createHash } from 'node:crypto';
import type {
  _InstanceType,
  BlockDeviceMapping,
  EbsBlockDevice,
  InstanceMarketOptionsRequest,
  InstanceNetworkInterfaceSpecification,
  RunInstancesRequest,
  TagSpecification,
} from '@aws-sdk/client-ec2';
import { vmTags } from '../ownership.ts';
import type { Template, Volume } from './template.ts';
import type { Machine } from './types.ts';

const MAX_TAGS = 50;

/** A digest, since a token has at most 64 characters. A refused launch binds its token too, hence the attempt. */
export function clientTokenOf({ installation, name, attempt }: Machine): string {
  return createHash('sha256').update(`${installation}/${name}/${attempt}`).digest('hex');
}

/** Depends on its arguments alone: EC2 honours a repeated token only with the very same request. */
export function launchRequest(machine: Machine, userData: string | undefined): RunInstancesRequest {
  const { template, resolved } = machine;
  const { launchTemplate } = resolved;
  const profile = template.instanceProfile;
  return {
    MinCount: 1,
    MaxCount: 1,
    ClientToken: clientTokenOf(machine),
    LaunchTemplate: launchTemplate && { LaunchTemplateId: launchTemplate.id, Version: String(launchTemplate.version) },
    // A launch template may ask for termination protection, with which a delete would never finish.
    DisableApiTermination: launchTemplate && false,
    ImageId: resolved.image.id,
    InstanceType: resolved.instanceType as _InstanceType,
    KeyName: resolved.keyName,
    IamInstanceProfile: profile ? { [profile.startsWith('arn:') ? 'Arn' : 'Name']: profile } : undefined,
    MetadataOptions: { HttpTokens: 'required', HttpPutResponseHopLimit: template.metadataHopLimit },
    InstanceMarketOptions: marketOptions(template),
    BlockDeviceMappings: mappings(machine),
    TagSpecifications: tagSpecifications(machine),
    UserData: userData ? Buffer.from(userData).toString('base64') : undefined,
    ...networking(machine),
  };
}

function marketOptions({ spot, spotMaxPrice }: Template): InstanceMarketOptionsRequest | undefined {
  if (!spot) return undefined;
  return {
    MarketType: 'spot',
    SpotOptions: {
      SpotInstanceType: 'one-time',
      InstanceInterruptionBehavior: 'terminate',
      MaxPrice: spotMaxPrice?.toString(),
    },
  };
}

export function tagsOf(machine: Machine): Record<string, string> {
  const own = { ...machine.template.tags, Name: machine.name };
  return { ...own, ...vmTags(machine, MAX_TAGS - Object.keys(own).length) };
}

function tagSpecifications(machine: Machine): TagSpecification[] {
  // Sorted, because the store does not keep the order of a mapping's keys.
  const Tags = Object.entries(tagsOf(machine))
    .sort(([one], [other]) => (one < other ? -1 : 1))
    .map(([Key, Value]) => ({ Key, Value }));
  const hasVolumes = mappings(machine).some(({ Ebs }) => Ebs);
  const types = ['instance', 'network-interface', ...(hasVolumes ? (['volume'] as const) : [])] as const;
  return types.map((ResourceType) => ({ ResourceType, Tags }));
}

/** Names every volume, and has it deleted with the instance unless the pool or the launch template says otherwise. */
function mappings({ template, resolved: { image, launchTemplate } }: Machine): BlockDeviceMapping[] {
  const byDevice = new Map<string, BlockDeviceMapping>();
  for (const DeviceName of Object.keys(image.volumeSizesGb).sort()) {
    byDevice.set(DeviceName, { DeviceName, Ebs: { VolumeSize: image.volumeSizesGb[DeviceName] } });
  }
  for (const mapping of launchTemplate?.mappings ?? []) byDevice.set(mapping.DeviceName, mapping);

  const root = template.rootVolume ? [{ ...template.rootVolume, device: image.rootDevice }] : [];
  for (const { device, ...volume } of [...root, ...(template.dataVolumes ?? [])]) {
    byDevice.set(device, { DeviceName: device, Ebs: { ...byDevice.get(device)?.Ebs, ...ebsOf(volume) } });
  }
  return [...byDevice.values()].map((mapping) =>
    mapping.Ebs
      ? { ...mapping, Ebs: { ...mapping.Ebs, DeleteOnTermination: mapping.Ebs.DeleteOnTermination ?? true } }
      : mapping,
  );
}

function ebsOf(volume: Volume): EbsBlockDevice {
  return definedOnly({
    VolumeSize: volume.sizeGb,
    VolumeType: volume.type,
    Iops: volume.iops,
    Throughput: volume.throughputMibps,
    Encrypted: volume.kmsKey ? true : volume.encrypted,
    KmsKeyId: volume.kmsKey,
    DeleteOnTermination: volume.deleteOnTermination,
  });
}

/** EC2 takes these either on the instance or on its interfaces, and refuses a mix, also with a launch template's. */
function networking({ template, resolved, address }: Machine): Partial<RunInstancesRequest> {
  const { subnet, securityGroupIds } = resolved;
  const fixed = address?.includes(':') ? { Ipv6Addresses: [{ Ipv6Address: address }] } : { PrivateIpAddress: address };
  const inherited = resolved.launchTemplate?.interfaces ?? [];
  if (inherited.length === 0 && template.publicIp === undefined) {
    return { SubnetId: subnet.id, SecurityGroupIds: securityGroupIds, ...fixed };
  }

  const primary = inherited.find(({ DeviceIndex, NetworkCardIndex }) => !DeviceIndex && !NetworkCardIndex);
  const own = definedOnly({ Groups: securityGroupIds, AssociatePublicIpAddress: template.publicIp, ...fixed });
  const interfaces: InstanceNetworkInterfaceSpecification[] = [
    { ...primary, ...own, DeviceIndex: 0, SubnetId: subnet.id },
    ...inherited.filter((other) => other !== primary).map((other) => ({ SubnetId: subnet.id, ...other })),
  ];
  return {
    NetworkInterfaces: interfaces.map((spec) => ({ ...spec, DeleteOnTermination: spec.DeleteOnTermination ?? true })),
  };
}

function definedOnly<Fields extends object>(fields: Fields): Partial<Fields> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Partial<Fields>;
}
