import * as z from 'zod';
import { RemoteError } from '../../domain/errors.ts';
import type { Api, Call } from './api.ts';
import { deletePort } from './ports.ts';
import { unlessGone } from './refusal.ts';
import { handleAfterSeeing, type Server, stateOf } from './server-state.ts';
import { readServer, requestDeletion } from './servers.ts';
import type { Handle, Machine, MachineMove } from './types.ts';

const FREE = ['available', 'error'];
const DELETING = 'Waiting for Nova to delete the server';
const APPEARING = 'Waiting for the new server to appear, so that it can be deleted';

/** The server, then its port, then its root volume. A port deleted first would leave a running server cut off. */
export async function deleteMachine(api: Api, machine: Machine): Promise<MachineMove> {
  const { handle, mayBeHidden } = machine;
  const { serverId, volumeId, deletion, seen } = handle;
  if (volumeId && deletion === 'volumeLeft') return deleteVolume(api, volumeId, handle);

  if (serverId && deletion === 'accepted') {
    const server = await readServer(api, serverId);
    if (server) {
      await keepDeleting(api, server);
      return { handle: handleAfterSeeing(server, machine), done: false, waitingFor: DELETING };
    }
  } else if (serverId) {
    if (await requestDeletion(api, serverId)) {
      return { handle: { ...handle, deletion: 'accepted' }, done: false, waitingFor: DELETING };
    }
    if (mayBeHidden && !seen) return { handle, done: false, waitingFor: APPEARING };
    return { handle: { ...handle, deletion: 'accepted' }, done: false };
  }

  if (handle.portId) await deletePort(api, handle.portId);
  return volumeId ? { handle: { ...handle, deletion: 'volumeLeft' }, done: false } : { handle, done: true };
}

export function callsToDelete({ portId, serverId, deletion }: Handle): number {
  if (!serverId) return portId ? 1 : 0;
  // A server that turns out to be gone lets the same move delete the port.
  return deletion ? 2 : 1;
}

async function keepDeleting(api: Api, server: Server): Promise<void> {
  if (server.status === 'SOFT_DELETED') {
    // Such a cloud would keep the server, its address and its share of the quota for hours.
    const path = ['servers', server.id, 'action'];
    await unlessGone(api.command({ service: 'compute', method: 'POST', path, body: { forceDelete: null } }));
  } else if (stateOf(server)?.state !== 'deleting') {
    // The delete failed, or a build that was under way has overwritten its task state.
    await requestDeletion(api, server.id);
  }
}

async function deleteVolume(api: Api, id: string, handle: Handle): Promise<MachineMove> {
  const status = await deleteVolumeIfFree(api, id);
  if (!status) return { handle, done: true };
  return { handle, done: false, waitingFor: `Waiting for Cinder to delete volume ${id}, which is ${status}` };
}

export async function collectVolume(api: Api, serverId: string, id: string): Promise<boolean> {
  // The server may only have dropped out of a list.
  if (await readServer(api, serverId)) return false;
  const status = await deleteVolumeIfFree(api, id);
  if (status && status !== 'deleting' && !FREE.includes(status)) throw new RemoteError('Transient', `it is ${status}`);
  return !status;
}

/** Nova asks Cinder to delete the volume, but neither waits for that nor tries again. Gives no status once it is gone. */
async function deleteVolumeIfFree(api: Api, id: string): Promise<string | undefined> {
  const call: Call = { service: 'block_storage', path: ['volumes', id] };
  const reply = await unlessGone(api.read(z.object({ volume: z.object({ status: z.string() }) }), call));
  const status = reply?.volume.status;
  if (status && FREE.includes(status)) await unlessGone(api.command({ ...call, method: 'DELETE' }));
  return status;
}
