import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { isMainThread } from 'node:worker_threads';
import { ClassicLevel } from 'classic-level';
import { findServer } from '../data-folder.ts';

/**
 * Keeps every other process off the table, until the function that it returns is called or this process ends.
 * Node has no file locks of its own, so an empty LevelDB holds one.
 */
export async function lockFolder(dataDir: string): Promise<() => Promise<void>> {
  const path = join(dataDir, 'lock');
  await mkdir(path, { recursive: true, mode: 0o700 });
  // They hold nothing, and a damaged one would keep LevelDB from opening.
  for (const name of await readdir(path)) if (name !== 'LOCK') await rm(join(path, name), { force: true });

  const restoreUmask = keepNewFilesPrivate();
  const holder = new ClassicLevel(path);
  await holder.open().catch(async (error) => {
    restoreUmask();
    await refuseIfLocked(dataDir, error);
    throw new Error(`${dataDir} cannot be locked: ${error.cause?.message ?? error.message}`, { cause: error });
  });
  return async () => {
    await holder.close();
    restoreUmask();
  };
}

/** Throws if LevelDB's error says that another process has the lock. */
export async function refuseIfLocked(dataDir: string, error: Error): Promise<void> {
  if ((error.cause as { code?: string } | undefined)?.code !== 'LEVEL_LOCKED') return;
  const other = await findServer(dataDir);
  const where = other ? `${dataDir}, at ${other.url}` : dataDir;
  throw new Error(`Another Poolwright is already running on ${where}. Stop it, or use another folder.`);
}

/** LevelDB and SQLite take their files' mode from the umask alone. Returns the way back. */
function keepNewFilesPrivate(): () => void {
  if (!isMainThread) return () => {};
  const before = process.umask(0o077);
  return () => process.umask(before);
}
