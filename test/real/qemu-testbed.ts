import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { GUEST_IMAGE } from '../testbeds/guest.ts';

/** Vitest's global setup. It returns at once when the image is up to date. */
export function setup(): void {
  execFileSync(join(import.meta.dirname, '../testbeds/guest-image.sh'), [GUEST_IMAGE], { stdio: 'inherit' });
}
