import { parseDocument } from '../../shared/domain/documents.ts';
import type { HttpRequest, Transport } from '../../shared/http/transport.ts';

export const JOIN_TOKEN = 'k7x2qp.f3n8w1zr5m0v9t4c';
export const USER_DATA = `#cloud-config\nruncmd:\n  - join --token ${JOIN_TOKEN} # grüße & <more> + 100%\n`;

const ENCODED_USER_DATA = Buffer.from(USER_DATA).toString('base64');
// A message that is cut short may hold only the start of a secret.
const TELLTALE_LENGTH = 24;

/** What no error may show: the user data, and the passwords and keys in these credentials. */
export function secretsOf(credentials: string): string[] {
  return [JOIN_TOKEN, ENCODED_USER_DATA, ...valuesOfSecretKeys(parseDocument(credentials))];
}

export function tokensIn({ headers }: HttpRequest): string[] {
  const bearer = /^(?:Bearer|Token) (.+)/.exec(headers.authorization ?? '')?.[1];
  return [bearer, headers['x-auth-token']].filter((token) => token !== undefined);
}

/** The secrets that show in an error's message, or in that of any of its causes. */
export function leaksIn(error: unknown, secrets: Iterable<string>): string[] {
  if (!(error instanceof Error)) return [];
  const leaks = [...secrets].filter((secret) => error.message.includes(secret.slice(0, TELLTALE_LENGTH)));
  return [...leaks, ...leaksIn(error.cause, secrets)];
}

/** Makes every refusal quote the secrets that its request carried. `quoted` collects them. */
export function quotingSecrets(transport: Transport, secrets: string[], quoted: string[]): Transport {
  return async (request) => {
    const response = await transport(request);
    if (response.status < 400) return response;

    const sent = `${request.url} ${request.body}`;
    const carried = secrets.filter((secret) => sent.includes(secret) || sent.includes(encodeURIComponent(secret)));
    const quotes = [...carried, ...tokensIn(request)];
    const messageStart = /"(?:message|errortext|error_description)":\s*"|<Message>/g;
    if (response.body.search(messageStart) >= 0) quoted.push(...quotes);
    return { ...response, body: response.body.replace(messageStart, (start) => `${start}Got ${quotes.join(' ')}. `) };
  };
}

function valuesOfSecretKeys(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) =>
    typeof child === 'string' && /secret|password|token/i.test(key) ? [child] : valuesOfSecretKeys(child),
  );
}
