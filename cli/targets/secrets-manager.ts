import {
  CreateSecretCommand,
  DeleteSecretCommand,
  InvalidRequestException,
  PutSecretValueCommand,
  paginateListSecrets,
  ResourceNotFoundException,
  SecretsManagerClient,
} from '@aws-sdk/client-secrets-manager';
import type { AwsSettings } from './aws-settings.ts';
import type { Vault } from './target.ts';

export function secretsManagerVault(prefix: string, settings: AwsSettings): Vault {
  const client = new SecretsManagerClient(settings);
  return {
    where: `Secrets Manager (${prefix} in ${settings.region})`,

    async put(name, text) {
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
      return names.filter((name) => name.startsWith(prefix)).map((name) => name.slice(prefix.length));
    },

    async delete(name) {
      // A recovery window would block the name for at least a week.
      await client.send(new DeleteSecretCommand({ SecretId: prefix + name, ForceDeleteWithoutRecovery: true }));
    },
  };
}

async function putOrCreate(client: SecretsManagerClient, id: string, text: string): Promise<void> {
  try {
    await client.send(new PutSecretValueCommand({ SecretId: id, SecretString: text }));
  } catch (error) {
    if (!(error instanceof ResourceNotFoundException)) throw error;
    await client.send(new CreateSecretCommand({ Name: id, SecretString: text }));
  }
}
