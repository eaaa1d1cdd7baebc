import { omit } from 'es-toolkit';
import type { MachineScope, PoolScope } from './driver.ts';

// Users' accounts hold these for good. Every cloud takes them as a tag key or, joined by `=`, as a plain tag.
export const INSTALLATION_MARK = 'poolwright:installation';
export const POOL_MARK = 'poolwright:pool';
export const MACHINE_MARK = 'poolwright:machine';
const ADDED_MARK = 'poolwright:added';

type Owner = Pick<PoolScope, 'installation' | 'poolId'>;

/** The marks for a cloud whose tags are keys with values. */
export function ownershipTags({ installation, poolId }: Owner, machine: string): Record<string, string> {
  return { [INSTALLATION_MARK]: installation, [POOL_MARK]: poolId, [MACHINE_MARK]: machine };
}

/**
 * All the marks of a new VM. Where the pool's own tags leave `room` for only three, the machine's mark gives way, since
 * the VM's name says the same.
 */
export function vmTags(machine: MachineScope, room = Infinity): Record<string, string> {
  const tags = ownershipTags(machine, machine.name);
  if (machine.addedMark === undefined) return tags;
  const all: Record<string, string> = { ...tags, [ADDED_MARK]: String(machine.addedMark) };
  return Object.keys(all).length <= room ? all : omit(all, [MACHINE_MARK]);
}

export function addedMarkInTags(tags: Readonly<Record<string, string>>): number | undefined {
  return parseAddedMark(tags[ADDED_MARK]);
}

export function hasOwnershipTags({ installation, poolId }: Owner, tags: Readonly<Record<string, string>>): boolean {
  return tags[INSTALLATION_MARK] === installation && tags[POOL_MARK] === poolId;
}

/** The marks for a cloud whose tags are plain words. The pool's is `pw:pool`, since Nova allows 60 characters. */
export function ownershipWords({ installation, poolId }: Owner): { installation: string; pool: string } {
  return { installation: `${INSTALLATION_MARK}=${installation}`, pool: `pw:pool=${poolId}` };
}

export function addedWordOf({ addedMark }: MachineScope): string | undefined {
  return addedMark === undefined ? undefined : `${ADDED_MARK}=${addedMark}`;
}

export function addedMarkInWords(words: readonly string[]): number | undefined {
  return parseAddedMark(words.find((word) => word.startsWith(`${ADDED_MARK}=`))?.slice(ADDED_MARK.length + 1));
}

function parseAddedMark(text = ''): number | undefined {
  return /^\d{1,15}$/.test(text) ? Number(text) : undefined;
}

export function isMachineNameOf(poolId: string, name: string): boolean {
  return name.startsWith(`${poolId}-`) && /^[1-9]\d*$/.test(name.slice(poolId.length + 1));
}
