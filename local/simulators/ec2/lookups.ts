import {
  ACCOUNT,
  ARCHITECTURES,
  type Catalog,
  type Image,
  type LaunchTemplate,
  type LaunchTemplateData,
  type Mapping,
  VPC,
} from './catalog.ts';
import { type Fields, type Parameters, Refusal, tagSet, type Xml } from './query.ts';
import { type FilterTable, filtersOf, matcher, type Page, pageOf } from './search.ts';

export interface LookupContext {
  readonly catalog: Catalog;
  readonly parameters: Parameters;
  readonly pageSize: number;
}

/** The actions that read the catalog. */
export const LOOKUPS: ReadonlyMap<string, (context: LookupContext) => Fields> = new Map([
  ['DescribeImages', describeImages],
  ['DescribeInstanceTypes', describeInstanceTypes],
  ['DescribeKeyPairs', describeKeyPairs],
  ['DescribeLaunchTemplateVersions', describeLaunchTemplateVersions],
  ['DescribeSecurityGroups', describeSecurityGroups],
  ['DescribeSubnets', describeSubnets],
]);

function describeImages(context: LookupContext): Fields {
  const { catalog, parameters } = context;
  const owners = parameters.texts('Owner').map((owner) => (owner === 'self' ? ACCOUNT : owner));
  const isShown = ({ owner, isDeprecated }: Image): boolean =>
    (owners.length === 0 || owners.includes(owner)) &&
    (!isDeprecated || owner === ACCOUNT || parameters.flag('IncludeDeprecated') === true);

  const filters = filtersOf<Image>({ 'image-id': ({ id }) => [id], name: ({ name }) => [name] });
  const { items, nextToken } = search(catalog.images.filter(isShown), filters, context);
  const imagesSet = items.map((image) => ({
    imageId: image.id,
    name: image.name,
    imageOwnerId: image.owner,
    imageState: image.state,
    architecture: image.architecture,
    rootDeviceType: 'ebs',
    rootDeviceName: image.mappings[0].device,
    blockDeviceMapping: image.mappings.map(mappingXml),
  }));
  return { imagesSet, nextToken };
}

function describeSubnets(context: LookupContext): Fields {
  const { items, nextToken } = search(context.catalog.subnets, filtersOf({}), context);
  const subnetSet = items.map(({ id, name, zone, cidr, ipv6Cidr }) => ({
    subnetId: id,
    vpcId: VPC,
    state: 'available',
    cidrBlock: cidr,
    ipv6CidrBlockAssociationSet: ipv6Cidr ? [{ ipv6CidrBlock: ipv6Cidr }] : [],
    availabilityZone: zone,
    availabilityZoneId: `euw1-az${'abc'.indexOf(zone.slice(-1)) + 1}`,
    tagSet: tagSet({ Name: name }),
  }));
  return { subnetSet, nextToken };
}

function describeSecurityGroups(context: LookupContext): Fields {
  const filters = filtersOf<Catalog['groups'][number]>({ 'vpc-id': ({ vpcId }) => [vpcId] });
  const { items, nextToken } = search(context.catalog.groups, filters, context);
  return {
    securityGroupInfo: items.map(({ id, name, vpcId }) => ({ groupId: id, groupName: name, vpcId })),
    nextToken,
  };
}

function describeKeyPairs({ catalog }: LookupContext): Fields {
  return { keySet: catalog.keyPairs.map(({ id, name }) => ({ keyPairId: id, keyName: name })) };
}

function describeInstanceTypes({ parameters }: LookupContext): Fields {
  const instanceTypeSet = parameters.texts('InstanceType').map((instanceType) => {
    const architecture = ARCHITECTURES.get(instanceType);
    if (architecture) return { instanceType, processorInfo: { supportedArchitectures: [architecture] } };
    throw new Refusal('InvalidInstanceType', `The following supplied instance types do not exist: [${instanceType}]`);
  });
  return { instanceTypeSet };
}

function describeLaunchTemplateVersions({ catalog, parameters }: LookupContext): Fields {
  const template = findLaunchTemplate(
    catalog,
    parameters.text('LaunchTemplateId'),
    parameters.text('LaunchTemplateName'),
  );
  const launchTemplateVersionSet = parameters.texts('LaunchTemplateVersion').map((version) => {
    const { number, data } = findVersion(template, version);
    return { launchTemplateId: template.id, versionNumber: number, launchTemplateData: dataXml(data) };
  });
  return { launchTemplateVersionSet };
}

export function findLaunchTemplate(catalog: Catalog, id: string | undefined, name?: string): LaunchTemplate {
  const found = catalog.launchTemplates.find((template) => template.id === id || template.name === name);
  if (found) return found;
  const code = id ? 'InvalidLaunchTemplateId.NotFound' : 'InvalidLaunchTemplateName.NotFoundException';
  throw new Refusal(code, `The specified launch template, ${id ?? name}, does not exist.`);
}

export function findVersion(
  template: LaunchTemplate,
  version = '$Default',
): { number: number; data: LaunchTemplateData } {
  const aliases: Record<string, number> = { $Default: template.defaultVersion, $Latest: template.versions.length };
  const number = aliases[version] ?? Number(version);
  const data = template.versions[number - 1];
  if (data) return { number, data };
  throw new Refusal('InvalidLaunchTemplateId.VersionNotFound', `Could not find launch template version ${version}.`);
}

function dataXml(data: LaunchTemplateData): Xml {
  return {
    imageId: data.imageId,
    instanceType: data.instanceType,
    securityGroupIdSet: data.groupIds,
    disableApiTermination: data.isProtected,
    userData: data.userData,
    blockDeviceMappingSet: data.mappings?.map(mappingXml),
    instanceMarketOptions: data.spotType && { marketType: 'spot', spotOptions: { spotInstanceType: data.spotType } },
    networkInterfaceSet: data.interfaces?.map((nic) => ({
      deviceIndex: nic.deviceIndex,
      interfaceType: nic.type,
      subnetId: nic.subnetId,
      groupSet: nic.groupIds && { 'groupId[]': nic.groupIds },
      associatePublicIpAddress: nic.publicIp,
      deleteOnTermination: nic.deleteOnTermination,
    })),
  };
}

function mappingXml({ device, sizeGb, type, encrypted, deleteOnTermination }: Mapping): Xml {
  return { deviceName: device, ebs: { volumeSize: sizeGb, volumeType: type, encrypted, deleteOnTermination } };
}

function search<Item>(all: Item[], filters: FilterTable<Item>, { parameters, pageSize }: LookupContext): Page<Item> {
  const numbered = all.map((item, serial) => ({ ...item, serial }));
  return pageOf(numbered, parameters, { matches: matcher(parameters, filters), pageSize });
}
