import { isEqual } from 'es-toolkit';
import * as z from 'zod';

/**
 * How a pool reaches one account now. Blueprints and machines never change the fingerprint that they were stored with,
 * so this is what follows a renamed credential, a renamed entry or a cloud that has moved.
 */
export const accountAccessSchema = z.object({
  /** The fingerprint in blueprints and machines. */
  account: z.string(),
  /** The fingerprint that credentials for it must give. */
  identity: z.string(),
  credentials: z.string(),
  /** Which entry to use, where a credentials file can hold several. */
  entry: z.string().optional(),
});
export type AccountAccess = z.infer<typeof accountAccessSchema>;

export interface HasAccounts {
  readonly accounts?: AccountAccess[] | undefined;
}

export function accessTo({ accounts = [] }: HasAccounts, account: string | undefined): AccountAccess | undefined {
  return accounts.find((access) => access.account === account);
}

/** Notes the credentials and the entry by which an account is reached. It never changes an identity. */
export function withAccess<Pool extends HasAccounts>(pool: Pool, access: AccountAccess | undefined): Pool {
  if (!access) return pool;
  const { identity, credentials, entry } = access;
  const known = [...(pool.accounts ?? []), ...(accessTo(pool, access.account) ? [] : [access])];
  const accounts = known.map((it) =>
    it.identity === identity && (it.credentials !== credentials || it.entry !== entry)
      ? { ...it, credentials, entry }
      : it,
  );
  return isEqual(accounts, pool.accounts) ? pool : { ...pool, accounts };
}

/** Accepts a person's word that an account has a new identity, such as a new address. */
export function withMove<Pool extends HasAccounts>(pool: Pool, access: AccountAccess): Pool {
  const before = accessTo(pool, access.account)?.identity;
  const accounts = pool.accounts?.map((it) => (it.identity === before ? { ...it, identity: access.identity } : it));
  return withAccess({ ...pool, accounts }, access);
}

export function withEndpoint(account: string, endpoint: string): string {
  return `${account}@${endpoint}`;
}

/** The fingerprint as release 0.1.0 stored it. Call budgets go by this, so that old and new pools share one. */
export function withoutEndpoint(account: string): string {
  return account.replace(/@.*/, '');
}
