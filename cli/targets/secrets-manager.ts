import {
  CreateSecretCommand,
  DeleteSecretCommand,
  DescribeSecretCommand,
  InvalidRequestException,
  PutSecretValueCommand,
  paginateListSecrets,
  ResourceNotFoundException,
  SecretsManagerClient,
} from '@aws-sdk/client-secrets-manager';
import pMap from 'p-map';
import { InputError } from '../../shared/domain/errors.ts';
import type { AwsSettings } from './aws-settings.ts';
import type { Vault } from './target.ts';

const MAX_SECRET_BYTES = 64 * 1024;

export function secretsManagerVault(prefix: string, settings: AwsSettings): Vault {
  const client = new SecretsManagerClient(settings);
  return {
    where: `Secrets Manager (${prefix} in ${settings.region})`,

    async put(name, text) {
      const bytes = Buffer.byteLength(text);
      if (bytes > MAX_SECRET_BYTES) {
        const size = `${bytes.toLocaleString('en-US')} bytes`;
        throw new InputError(`cannot store "${name}": it has ${size}, and a secret in Secrets Manager holds 64 KiB`);
      }
      try {
        await putOrCreate(client, prefix + name, text);
      } catch (cause) {
        if (!(cause instanceof InvalidRequestException)) throw cause;
        const restore = `aws secretsmanager restore-secret --secret-id ${prefix}${name}`;
        const advice = `If it was deleted a moment ago, try again shortly. If it awaits deletion, run: ${restore}`;
        throw new Error(`cannot store "${name}": ${cause.message} ${advice}`, { cause });
      }
    },

    async names() {
      const names: string[] = [];
      for await (const page of paginateListSecrets({ client }, { Filters: [{ Key: 'name', Values: [prefix] }] })) {
        names.push(...(page.SecretList ?? []).map(({ Name = '' }) => Name));
      }
      // The list may still show a secret that was deleted in the last five minutes.
      const listed = names.filter((id) => id.startsWith(prefix));
      const isStored = await pMap(listed, (id) => exists(client, id), { concurrency: 8 });
      return listed.filter((_, index) => isStored[index]).map((id) => id.slice(prefix.length));
    },

    has: (name) => exists(client, prefix + name),

    async delete(name) {
      // A recovery window would block the name for at least a week.
      await client.send(new DeleteSecretCommand({ SecretId: prefix + name, ForceDeleteWithoutRecovery: true }));
    },
  };
}

async function exists(client: SecretsManagerClient, id: string): Promise<boolean> {
  try {
    return !(await client.send(new DescribeSecretCommand({ SecretId: id }))).DeletedDate;
  } catch (error) {
    if (error instanceof ResourceNotFoundException) return false;
    throw error;
  }
}

async function putOrCreate(client: SecretsManagerClient, id: string, text: string): Promise<void> {
  try {
    await client.send(new PutSecretValueCommand({ SecretId: id, SecretString: text }));
  } catch (error) {
    if (!(error instanceof ResourceNotFoundException)) throw error;
    await client.send(new CreateSecretCommand({ Name: id, SecretString: text }));
  }
}
