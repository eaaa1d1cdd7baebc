import { fingerprint } from '../store/ids.ts';

/** Eighteen bits: enough to notice a changed value, and too few to confirm a guess at one. */
const DIGEST_LENGTH = 3;

/** Tells whether two VMs got the same values for their template's secrets. Undefined if it has none. */
export function secretsDigest(poolId: string, secrets: ReadonlyMap<string, string>): string | undefined {
  return secrets.size > 0 ? fingerprint([poolId, ...[...secrets].sort()]).slice(0, DIGEST_LENGTH) : undefined;
}
