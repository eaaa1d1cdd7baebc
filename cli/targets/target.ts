import { resolve } from 'node:path';
import type { StoredKind } from '../../local/data-folder.ts';
import { InputError } from '../../shared/domain/errors.ts';
import type { PoolwrightClient } from '../client/index.ts';
import type { Io } from '../io.ts';

const DEFAULT_DATA_DIR = '.poolwright';

/** Where an installation keeps its credentials, or its secrets. Values never pass through the API. */
export interface Vault {
  /** For a message, since a forgotten `--stack` stores on this machine. */
  readonly where: string;
  put(name: string, text: string): Promise<void>;
  /** May lack a name that was stored in the last few minutes. */
  names(): Promise<string[]>;
  /** Does not lag. */
  has(name: string): Promise<boolean>;
  delete(name: string): Promise<void>;
}

/** One installation. */
export interface Target {
  client(): Promise<PoolwrightClient>;
  vault(kind: StoredKind): Promise<Vault>;
}

export interface TargetOptions {
  readonly data?: string | undefined;
  readonly url?: string | undefined;
  readonly stack?: string | undefined;
  readonly region?: string | undefined;
}

export type AwsPlace = { readonly kind: 'aws' } & Omit<TargetOptions, 'data'>;
export type Place = { readonly kind: 'local'; readonly dataDir: string } | AwsPlace;

/** An option silences all three variables, so that a command never goes to a mix of two places. */
export function choosePlace(options: TargetOptions, { env, cwd }: Pick<Io, 'env' | 'cwd'>): Place {
  const given = [options.data, options.url, options.stack].filter((value) => value !== undefined);
  // An unset shell variable must not send the command to the default installation.
  if (given.includes('')) throw new InputError('--data, --url and --stack must not be empty');
  if (given.length > 1) throw new InputError('give only one of --data, --url and --stack');

  const { data, url, stack } =
    given.length > 0 ? options : { data: env.POOLWRIGHT_DATA, url: env.POOLWRIGHT_URL, stack: env.POOLWRIGHT_STACK };
  if ([data, url, stack].filter(Boolean).length > 1) {
    throw new InputError('set only one of POOLWRIGHT_DATA, POOLWRIGHT_URL and POOLWRIGHT_STACK, or give an option');
  }
  if (url || stack) return { kind: 'aws', url, stack, region: options.region };
  if (options.region) throw new InputError('--region is for an installation on AWS; give --stack or --url with it');
  return { kind: 'local', dataDir: resolve(cwd, data || DEFAULT_DATA_DIR) };
}
