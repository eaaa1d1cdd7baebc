import type { RateLimit } from '../../domain/vm.ts';
import type { Operation } from '../driver.ts';
import type { Machine } from './types.ts';

/** EC2's buckets for an account and region. Its buckets of instances never run dry first, at one instance a call. */
export const DOCUMENTED_LIMITS = {
  launch: { perSecond: 2, burst: 5 },
  terminate: { perSecond: 5, burst: 100 },
  /** `DescribeInstances` with neither a filter nor a page size. */
  read: { perSecond: 10, burst: 50 },
  search: { perSecond: 20, burst: 100 },
  modify: { perSecond: 5, burst: 100 },
  console: { perSecond: 20, burst: 100 },
} satisfies Record<string, RateLimit>;

type Cost = Partial<Record<keyof typeof DOCUMENTED_LIMITS, number>>;

export function costOf(operation: Operation, machine: Machine | undefined): Cost {
  switch (operation) {
    case 'create':
      return { launch: 1 };
    case 'adopt':
      return { search: 1 };
    case 'list':
      return { search: 2 };
    case 'get':
      return { read: 1 };
    case 'initialize':
      return machine ? initializeCost(machine) : { modify: 1, read: 1 };
    case 'readConsole':
      return { console: 2 };
    case 'delete':
      if (machine && !machine.handle.instanceId) return {};
      return machine?.handle.terminating ? { search: 1 } : { terminate: 1 };
    case 'collect':
      return { terminate: 1 };
    case 'reserveAddresses':
      return {};
  }
}

function initializeCost({ template, handle: { checking = [] } }: Machine): Cost {
  if (template.sourceDestCheck !== false) return {};
  return { ...(checking.length > 0 && { modify: 1 }), ...(checking.length <= 1 && { read: 1 }) };
}
