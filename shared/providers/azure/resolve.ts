import * as z from 'zod';
import { TemplateError } from '../../domain/errors.ts';
import type { Pin } from '../driver.ts';
import type { ArmClient } from './client.ts';
import { resolveImage } from './images.ts';
import { ifAllowed, type PinIfAllowed, pickByName, shortRegionName } from './lookups.ts';
import { API_VERSIONS } from './resources.ts';
import type { Template } from './template.ts';
import { type Resolved, sizeSchema } from './types.ts';

const locatedSchema = z.object({ location: z.string().transform(shortRegionName) });

const networkSchema = locatedSchema.extend({
  properties: z.object({ subnets: z.array(z.object({ name: z.string() })).default([]) }),
});

const skuSchema = z.object({
  resourceType: z.string(),
  name: z.string(),
  family: z.string().default(''),
  capabilities: z.array(z.object({ name: z.string(), value: z.string() })).default([]),
  locationInfo: z.array(z.object({ zones: z.array(z.string()).default([]) })).default([]),
});

const offerSchema = z.object({ size: sizeSchema, maxDataDisks: z.number().optional(), zones: z.array(z.string()) });

export async function resolve(client: ArmClient, template: Template, pinAlways: Pin): Promise<Resolved> {
  const pin = ifAllowed(pinAlways);
  await checkResourceGroup(client, template, pin);
  await checkSubnet(client, template, pin);
  await checkSecurityGroup(client, template, pin);
  const size = await resolveSize(client, template, pin);
  return { ...(await resolveImage(client, template, pin)), ...(size && { size }) };
}

async function checkResourceGroup(client: ArmClient, template: Template, pin: PinIfAllowed): Promise<void> {
  const path = client.group(template).id;
  await pin(`group:${path}`, z.boolean(), async () => {
    if (await client.find({ path, apiVersion: API_VERSIONS.groups }, z.object({}))) return true;
    throw new TemplateError('resourceGroup', `no resource group "${template.resourceGroup}" in this subscription.`);
  });
}

async function checkSubnet(client: ArmClient, template: Template, pin: PinIfAllowed): Promise<void> {
  const { location, virtualNetwork, subnet } = template;
  const path = client.group(template).virtualNetworkId;
  await pin(`subnet:${location}:${path}/${subnet}`, z.string(), async () => {
    const network = (await client.find({ path, apiVersion: API_VERSIONS.network }, networkSchema))?.value;
    if (!network) throw missing('virtualNetwork', 'virtual network', virtualNetwork, template);
    if (network.location !== location) {
      throw new TemplateError('location', `must be ${network.location}, where the virtual network is.`);
    }
    const wanted = { field: 'subnet', noun: 'subnet', reference: subnet, place: virtualNetwork };
    return pickByName(network.properties.subnets, wanted).name;
  });
}

async function checkSecurityGroup(client: ArmClient, template: Template, pin: PinIfAllowed): Promise<void> {
  const { location, securityGroup } = template;
  const path = client.group(template).securityGroupId;
  if (!path || !securityGroup) return;
  await pin(`securityGroup:${location}:${path}`, z.boolean(), async () => {
    const group = (await client.find({ path, apiVersion: API_VERSIONS.network }, locatedSchema))?.value;
    if (!group) throw missing('securityGroup', 'network security group', securityGroup, template);
    if (group.location === location) return true;
    throw new TemplateError('securityGroup', `is in ${group.location}, and must be in ${location}.`);
  });
}

/** A size that one zone lacks is left to the create, which reports it as capacity and so leads to a fallback. */
async function resolveSize(client: ArmClient, template: Template, pin: PinIfAllowed): Promise<Resolved['size']> {
  const { location, vmSize, zone, dataDisks = [] } = template;
  const offer = await pin(`size:${location}:${vmSize}`, offerSchema.nullable(), () => lookUpOffer(client, template));
  if (!offer) return undefined;

  if (zone && !offer.zones.includes(zone)) {
    const choice = offer.zones.length > 0 ? `Its zones are ${offer.zones.join(', ')}.` : 'It has no zones.';
    throw new TemplateError('zone', `no zone "${zone}" in ${location}. ${choice}`);
  }
  if (dataDisks.length > (offer.maxDataDisks ?? Infinity)) {
    throw new TemplateError('dataDisks', `${vmSize} takes at most ${offer.maxDataDisks} data disks.`);
  }
  return offer.size;
}

async function lookUpOffer(
  client: ArmClient,
  { location, vmSize }: Template,
): Promise<z.output<typeof offerSchema> | null> {
  const path = `${client.subscriptionPath}/providers/Microsoft.Compute/skus`;
  const query = { $filter: `location eq '${location}'` };
  const skus = await client.list({ path, apiVersion: API_VERSIONS.skus, query }, skuSchema);
  if (!skus) return null;

  const sizes = skus.value.filter(({ resourceType }) => resourceType === 'virtualMachines');
  const size = pickByName(sizes, { field: 'vmSize', noun: 'VM size', reference: vmSize, place: location });
  const capability = (wanted: string): number | undefined =>
    Number(size.capabilities.find(({ name }) => name === wanted)?.value) || undefined;
  return {
    size: { family: size.family, vCpus: capability('vCPUs') ?? 1 },
    maxDataDisks: capability('MaxDataDiskCount'),
    zones: [...new Set(sizes.flatMap(({ locationInfo }) => locationInfo.flatMap(({ zones }) => zones)))].sort(),
  };
}

function missing(field: string, noun: string, nameOrId: string, { resourceGroup }: Template): TemplateError {
  const place = nameOrId.startsWith('/') ? '' : ` in ${resourceGroup}. For one in another resource group, give its id`;
  return new TemplateError(field, `no ${noun} "${nameOrId}"${place}.`);
}
