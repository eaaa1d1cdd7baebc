import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import { RemoteError } from '../../domain/errors.ts';
import type { Address } from '../../domain/vm.ts';
import type { CloudResource } from '../driver.ts';
import { isMachineNameOf, ownershipWords } from '../ownership.ts';
import { inStableOrder } from './addresses.ts';
import type { Api, Call } from './api.ts';
import { Refusal, unlessGone } from './refusal.ts';
import type { Machine, MachineMove, Pool } from './types.ts';

const PAGE_SIZE = '500';

const portSchema = z.object({
  id: z.string(),
  name: z.string(),
  device_id: z.string(),
  mac_address: z.string().optional(),
  revision_number: z.number().optional(),
  port_security_enabled: z.boolean().optional(),
  fixed_ips: z.array(z.object({ ip_address: z.string() })),
  allowed_address_pairs: z.array(z.object({ ip_address: z.string(), mac_address: z.string().optional() })).default([]),
});
type Port = z.infer<typeof portSchema>;
const replySchema = z.object({ port: portSchema });

export async function createPort(api: Api, machine: Machine): Promise<MachineMove> {
  const { resolved } = machine;
  const port = {
    name: machine.name,
    description: marksOf(machine),
    network_id: resolved.networkId,
    fixed_ips: fixedIpsOf(machine),
    // Nova does not apply a server's groups to a port that it is given.
    security_groups: resolved.securityGroupIds,
  };
  const call: Call = { service: 'network', method: 'POST', path: ['ports'], body: { port }, creates: true };
  return madePort((await api.read(replySchema, call)).port);
}

export async function adoptPort(api: Api, { name }: Machine): Promise<MachineMove | undefined> {
  const query = { name, project_id: (await api.session()).projectId };
  const { ports } = await api.read(z.object({ ports: z.array(portSchema) }), {
    service: 'network',
    path: ['ports'],
    query,
  });
  // The filter ignores case.
  const port = ports.find((candidate) => candidate.name === name);
  return port && madePort(port);
}

/** Checks that the server really has its port, and lets the pods' addresses through it. */
export async function initializePort(api: Api, { handle, template }: Machine): Promise<MachineMove> {
  const { portId, serverId } = handle;
  if (!portId) throw new RemoteError('Invalid', 'the machine has no port to initialize');
  const { port } = await api.read(replySchema, portCall(portId));
  // A server can be ACTIVE, and show the address, after another's failed build has detached its port.
  if (port.device_id !== serverId) {
    throw new RemoteError(
      'Transient',
      `port ${portId} is attached to ${port.device_id || 'nothing'}, not to server ${serverId}`,
    );
  }

  const isCurrent = await allowCidrs(api, port, template.podCidrs ?? []);
  if (!isCurrent) return { handle, done: false, waitingFor: 'Waiting for another change to the port to end' };
  return { handle, done: true, addresses: addressesOf(port) };
}

export async function deletePort(api: Api, portId: string): Promise<void> {
  await unlessGone(api.command({ ...portCall(portId), method: 'DELETE' }));
}

/** Neutron would let an attached port be deleted, and leave its server running with no address. */
export async function collectPort(api: Api, portId: string): Promise<void> {
  const reply = await unlessGone(api.read(replySchema, portCall(portId)));
  if (reply?.port.device_id === '') await deletePort(api, portId);
}

/** Marked ports only. Neutron cannot match part of a name, and a port has its marks from the moment it is made. */
export async function listPorts(api: Api, pool: Pool): Promise<CloudResource[]> {
  const schema = z.object({ id: z.string(), name: z.string(), description: z.string() });
  const description = marksOf(pool);
  const { projectId } = await api.session();
  const query = { description, project_id: projectId, fields: Object.keys(schema.shape), limit: PAGE_SIZE };
  const ports = await api.list('ports', schema, { service: 'network', path: ['ports'], query });
  return ports
    .map((port) => ({ kind: 'port', id: port.id, machine: port.name, marked: port.description === description }))
    .filter(({ machine, marked }) => marked || isMachineNameOf(pool.poolId, machine));
}

/** False when someone else changed the port since it was read. */
async function allowCidrs(api: Api, port: Port, cidrs: readonly string[]): Promise<boolean> {
  // Without port security every address passes, and Neutron refuses pairs.
  if (port.port_security_enabled === false) return true;
  const pairs = port.allowed_address_pairs;
  const isForPort = ({ mac_address: mac }: (typeof pairs)[number]): boolean =>
    !mac || !port.mac_address || mac === port.mac_address;
  const allowed = pairs.filter(isForPort).map((pair) => rangeOf(pair.ip_address));
  const missing = [...new Set(cidrs.map(rangeOf))].filter((cidr) => !allowed.includes(cidr));
  if (missing.length === 0) return true;

  // The update replaces the whole list, so it carries the pairs of others, and holds only if they are unchanged.
  const body = { port: { allowed_address_pairs: [...pairs, ...missing.map((ip_address) => ({ ip_address }))] } };
  const headers =
    port.revision_number === undefined ? undefined : { 'if-match': `revision_number=${port.revision_number}` };
  try {
    await api.read(replySchema, { ...portCall(port.id), method: 'PUT', headers, body });
    return true;
  } catch (error) {
    // An update that timed out can still be running, and then its retry meets the same pair.
    if (error instanceof Refusal && (error.status === 412 || error.code === 'DuplicateAddressPairInRequest'))
      return false;
    throw error;
  }
}

/** Neutron keeps a range as it was spelt. */
function rangeOf(text: string): string {
  if (!ipaddr.isValidCIDR(text)) return text;
  const [address, bits] = ipaddr.parseCIDR(text);
  return `${address}/${bits}`;
}

function fixedIpsOf({ address, resolved: { subnet } }: Machine): object[] | undefined {
  if (!address) return subnet && [{ subnet_id: subnet.id }];
  const isOfOtherVersion = subnet && subnet.ipVersion !== (address.includes(':') ? 6 : 4);
  return isOfOtherVersion
    ? [{ subnet_id: subnet.id }, { ip_address: address }]
    : [{ subnet_id: subnet?.id, ip_address: address }];
}

/** They go in the description because Neutron drops the tags of a create. */
function marksOf(pool: Pool): string {
  const words = ownershipWords(pool);
  return `${words.installation} ${words.pool}`;
}

function madePort(port: Port): MachineMove {
  return { handle: { portId: port.id }, done: false, addresses: addressesOf(port) };
}

function addressesOf({ fixed_ips }: Port): Address[] {
  return inStableOrder(fixed_ips.map(({ ip_address }) => ({ type: 'InternalIP', address: ip_address })));
}

function portCall(id: string): Call {
  return { service: 'network', path: ['ports', id] };
}
