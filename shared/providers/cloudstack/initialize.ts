import { RemoteError } from '../../domain/errors.ts';
import { vmTags } from '../ownership.ts';
import type { Api } from './api.ts';
import { attachedDiskId, mustLookForDisk } from './data-disk.ts';
import type { Handle, Machine, MachineMove } from './types.ts';
import { factsOf, tagsOf, vmById } from './vms.ts';

type Tags = [key: string, value: string][];

const WAITING_FOR = 'Waiting for CloudStack to tag the VM';

/**
 * Tags the VM, which a deploy cannot do. The proof is the VM and not the job: a batch fails as a whole if one of
 * its keys is there already, as it is when a step runs twice.
 */
export async function initialize(api: Api, machine: Machine): Promise<MachineMove> {
  const { tagJobId: earlierJobId, tagsRefused, ...handle } = machine.handle;
  const { vmId } = handle;
  if (!vmId) throw new RemoteError('Invalid', `${machine.name} has no VM to tag`);
  if (mustLookForDisk(machine)) {
    return { handle: { ...machine.handle, diskId: (await attachedDiskId(api, machine, vmId)) ?? null }, done: false };
  }

  const tags = Object.entries({ ...machine.template.tags, ...vmTags(machine) });
  const newJobId = earlierJobId || tagsRefused ? undefined : await createTags(api, vmId, tags);
  const vm = await vmById(api, machine, vmId);
  if (!vm) throw new RemoteError('Transient', `CloudStack does not show VM ${vmId}, so it cannot be tagged`);

  const present = tagsOf(vm);
  const missing = tags.filter(([key]) => !Object.hasOwn(present, key));
  if (missing.length === 0) return { ...factsOf(vm), handle, done: true };
  if (earlierJobId) return followJob(api, handle, earlierJobId);
  const tagJobId = newJobId ?? (await createTags(api, vmId, missing));
  return { ...factsOf(vm), handle: { ...handle, tagJobId }, done: false, waitingFor: WAITING_FOR };
}

async function followJob(api: Api, handle: Handle, tagJobId: string): Promise<MachineMove> {
  const job = await api.job(tagJobId);
  if (job.status === 'pending') return { handle: { ...handle, tagJobId }, done: false, waitingFor: WAITING_FOR };
  const waitingFor =
    job.status === 'failed' ? `Tagging failed and will be tried again: ${job.error.message}` : WAITING_FOR;
  return { handle: { ...handle, tagsRefused: true }, done: false, waitingFor };
}

function createTags(api: Api, vmId: string, tags: Tags): Promise<string> {
  const parameters = tags.flatMap(([key, value], index) => [
    [`tags[${index}].key`, key],
    [`tags[${index}].value`, value],
  ]);
  return api.start('createTags', { resourceids: vmId, resourcetype: 'UserVm', ...Object.fromEntries(parameters) });
}
