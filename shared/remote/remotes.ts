import type { Blueprint } from '../domain/blueprint.ts';
import { HOUR } from '../domain/duration.ts';
import { type Fault, InputError, RemoteError } from '../domain/errors.ts';
import { lazy } from '../domain/lazy.ts';
import { Redactor } from '../domain/redaction.ts';
import { cloudFieldsOf } from '../domain/template.ts';
import { Memory } from '../http/memory.ts';
import { type Transport, withDeadline } from '../http/transport.ts';
import type { Cluster } from '../kubernetes/cluster.ts';
import type { SecretKind } from '../platform/secrets.ts';
import { loadProvider } from '../providers/registry.ts';
import { parseStoredFields } from '../providers/variants.ts';
import type { Services } from '../services/services.ts';
import { fingerprint } from '../store/ids.ts';
import { Cloud } from './cloud.ts';

const loadKubernetes = lazy(() =>
  Promise.all([import('../kubernetes/connect.ts'), import('../kubernetes/kubeconfig.ts')]),
);

/** Secrets Manager's words for a secret that awaits deletion, or whose key or policy keeps it shut. */
const LASTING_REFUSALS = ['InvalidRequestException', 'DecryptionFailure', 'AccessDeniedException'];

/** What is stored under a name is missing or unusable. */
export class StoredTextError extends RemoteError {
  override readonly name = 'StoredTextError';

  constructor(message: string, options?: ErrorOptions) {
    super('Unauthorized', message, options);
  }
}

/** What one invocation of `api` or `reconcile` works with. */
export interface InvocationContext extends Services {
  readonly remotes: Remotes;
}

/** Opens clouds and clusters with stored credentials, for one invocation. It enforces the deadline, and learns what to redact. */
export class Remotes {
  readonly redactor = new Redactor();
  readonly #deadlineAt: number;
  readonly #services: Services;

  constructor(services: Services, deadlineAt: number) {
    this.#services = services;
    this.#deadlineAt = deadlineAt;
  }

  async cloud({ credentials: name, template }: Pick<Blueprint, 'credentials' | 'template'>): Promise<Cloud> {
    const provider = await loadProvider(template.provider);
    const { credentials, memory } = await this.#open('credentials', name, template, (text) =>
      provider.parseCredentials(text, parseStoredFields(provider, cloudFieldsOf(template))),
    );
    const { platform, store } = this.#services;
    const counted: Transport = (request) => {
      platform.telemetry.metric('CloudCalls', 1);
      return platform.transport(request);
    };
    return new Cloud(store, template.provider, provider, (deadlineAt = Infinity) =>
      provider.connect(credentials, {
        transport: withDeadline(counted, Math.min(deadlineAt, this.#deadlineAt)),
        memory,
      }),
    );
  }

  /** The cluster and its fingerprint. A kubeconfig that has come to point elsewhere would see every node as gone. */
  async cluster(name: string, expected: string | undefined): Promise<{ cluster: Cluster; identity: string }> {
    const cluster = await this.connectCluster(name);
    const identity = fingerprint(await cluster.identity());
    if ((expected ?? identity) === identity) return { cluster, identity };
    throw new RemoteError(
      'Unauthorized',
      'cluster: the kubeconfig now points at another cluster. Store the original again.',
    );
  }

  /** Makes no call. */
  async connectCluster(name: string): Promise<Cluster> {
    const [{ connectCluster }, { parseKubeconfig }] = await loadKubernetes();
    const { credentials, memory } = await this.#open('cluster', name, 'kubeconfig', parseKubeconfig);
    const transport = withDeadline(this.#services.platform.transport, this.#deadlineAt);
    return connectCluster(credentials, { transport, memory });
  }

  async secrets(names: readonly string[]): Promise<Map<string, string>> {
    const values = await Promise.all(
      names.map(async (name) => [name, await this.#read('template.userData', 'secrets', name)] as const),
    );
    for (const [, value] of values) this.redactor.add(value);
    return new Map(values);
  }

  /** The error in the form that may be stored, logged and served. */
  faultOf({ kind, message }: Fault): Fault {
    return { kind, message: this.redactor.redact(message) };
  }

  /** Parses stored credentials once per text and use, and finds the memory that belongs to them. */
  async #open<Credentials>(
    field: string,
    name: string,
    use: unknown,
    parse: (text: string) => Credentials,
  ): Promise<{ credentials: Credentials; memory: Memory }> {
    const text = await this.#read(field, 'credentials', name);
    const keep = <Value>(key: unknown[], make: () => Value): Promise<Value> =>
      this.#services.memory.recall(
        fingerprint(key),
        async () => make(),
        () => 24 * HOUR,
      );
    try {
      const credentials = await keep(['parsed', text, use], () => parse(text));
      this.redactor.addFieldsOf(credentials);
      return { credentials, memory: await keep(['memory', credentials], () => new Memory()) };
    } catch (cause) {
      if (!(cause instanceof InputError)) throw cause;
      throw new StoredTextError(`${field}: what is stored as "${name}" cannot be used: ${cause.message}`, { cause });
    }
  }

  async #read(field: string, kind: SecretKind, name: string): Promise<string> {
    const text = await this.#services.secrets.read(kind, name).catch((cause: unknown) => {
      if (!(cause instanceof Error && LASTING_REFUSALS.includes(cause.name))) throw cause;
      throw new StoredTextError(`${field}: "${name}" cannot be read: ${cause.message}`, { cause });
    });
    if (text !== undefined) return text;
    throw new StoredTextError(
      `${field}: nothing is stored as "${name}". Run: poolwright ${kind} set ${name} --file FILE`,
    );
  }
}
