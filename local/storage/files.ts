import { randomBytes } from 'node:crypto';
import { closeSync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** By way of a rename, so that no reader, kill or power cut ever meets half a file. Only its owner may read it. */
export function replaceFile(path: string, contents: string | Uint8Array): void {
  const draft = join(dirname(path), `.draft-${randomBytes(6).toString('hex')}`);
  try {
    const file = openSync(draft, 'wx', 0o600);
    try {
      writeFileSync(file, Buffer.from(contents));
      fsyncSync(file);
    } finally {
      closeSync(file);
    }
    moveFile(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}

/** Within one folder. */
export function moveFile(from: string, to: string): void {
  renameSync(from, to);
  syncFolder(dirname(to));
}

/** Until its folder is synced, a power cut can undo the making, renaming or removal of a file. */
export function syncFolder(path: string): void {
  // Windows cannot sync a folder.
  if (process.platform === 'win32') return;
  const folder = openSync(path, 'r');
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
}
