import { parse } from 'yaml';
import * as z from 'zod';

export type GuestImage =
  /** The installers are on the PATH. */
  | 'cloud-init'
  /** The installers come with a `runcmd` in the cloud's vendor data. */
  | 'cloud-init-with-vendor-runcmd'
  /** Ignition and coreos-cloudinit, with the installers in /opt/bin, which is not on the PATH. */
  | 'flatcar';

/** What a guest makes of its user data. */
export interface Boot {
  readonly files: ReadonlyMap<string, string>;
  /** Those that run and can find the installers. */
  readonly scripts: readonly string[];
}

interface Part {
  readonly filename: string | undefined;
  readonly text: string;
}

const HERE_DOCUMENT = /cat >(\S+?)\)? <<'(\w+)'\n(.*?\n)\2\n/gs;

const cloudConfigSchema = z.object({
  write_files: z.array(z.object({ path: z.string(), content: z.string().default('') })).default([]),
  runcmd: z.array(z.union([z.string(), z.array(z.string()).transform((words) => words.join(' '))])).optional(),
});

const ignitionSchema = z.object({
  ignition: z.object({ version: z.string() }),
  storage: z
    .object({ files: z.array(z.object({ path: z.string(), contents: z.object({ source: z.string() }) })).default([]) })
    .prefault({}),
  systemd: z
    .object({ units: z.array(z.object({ enabled: z.boolean().optional(), contents: z.string().default('') })) })
    .default({ units: [] }),
});

export function boot(userData: string, image: GuestImage): Boot {
  const { files, scripts } = image === 'flatcar' ? bootFlatcar(userData) : bootCloudInit(userData, image);
  const written = scripts.flatMap((script) => [...script.matchAll(HERE_DOCUMENT)]);
  return { files: new Map([...files, ...written.map(([, path = '', , text = '']) => [path, text] as const)]), scripts };
}

/** Scripts run in the order of their names. One of them is `runcmd`, and the last list that is given for it wins. */
function bootCloudInit(userData: string, image: GuestImage): Boot {
  if (userData.startsWith('{')) return { files: new Map(), scripts: [] };
  const parts = partsOf(userData, Infinity);
  const configs = parts.filter(isCloudConfig).map(cloudConfigOf);
  const runcmd = configs.findLast((config) => config.runcmd)?.runcmd;

  const scripts = parts
    .filter((part) => !isCloudConfig(part))
    .map(({ filename = 'part-001', text }) => ({ name: filename, text }))
    .concat(runcmd ? { name: 'runcmd', text: runcmd.join('\n') } : [])
    .filter(({ name }) => image === 'cloud-init' || (!runcmd && name > 'runcmd'));
  return { files: filesOf(configs), scripts: scripts.map(({ text }) => text) };
}

function bootFlatcar(userData: string): Boot {
  const { files, scripts } = userData.startsWith('{') ? bootIgnition(userData) : bootCoreosCloudinit(userData);
  return { files, scripts: scripts.filter((script) => script.includes('/opt/bin')) };
}

/** Its cloud-config has no `runcmd`, and it skips a multipart within a multipart. */
function bootCoreosCloudinit(userData: string): Boot {
  const parts = partsOf(userData, 1);
  return {
    files: filesOf(parts.filter(isCloudConfig).map(cloudConfigOf)),
    scripts: parts.map(({ text }) => text).filter((text) => text.startsWith('#!')),
  };
}

function bootIgnition(userData: string): Boot {
  const { storage, systemd } = ignitionSchema.parse(JSON.parse(userData));
  const files = new Map(storage.files.map(({ path, contents }) => [path, dataOf(contents.source)]));
  const commands = systemd.units
    .filter(({ enabled, contents }) => enabled && /^WantedBy=/m.test(contents))
    .flatMap(({ contents }) => contents.match(/(?<=^ExecStart=).*/gm) ?? []);
  return { files, scripts: commands.map((command) => files.get(command.replace(/^\/bin\/sh /, '')) ?? command) };
}

function dataOf(url: string): string {
  const [, kind = '', data = ''] = /^data:([^,]*),(.*)$/s.exec(url) ?? [];
  return kind.endsWith(';base64') ? Buffer.from(data, 'base64').toString() : decodeURIComponent(data);
}

function partsOf(message: string, depth: number): Part[] {
  const [, headers = '', body = message] = /^((?:content-|mime-).*?)\n\n(.*)$/is.exec(message) ?? [];
  const boundary = /boundary="?([^";\n]+)/.exec(headers)?.[1];
  if (boundary) {
    const inner = depth > 0 ? `\n${body}`.split(`\n--${boundary}`).slice(1, -1) : [];
    return inner.flatMap((part) => partsOf(part.slice(1), depth - 1));
  }
  const text = /^content-transfer-encoding: base64/im.test(headers) ? Buffer.from(body, 'base64').toString() : body;
  return [{ filename: /filename="(.*?)"/.exec(headers)?.[1], text }];
}

function isCloudConfig({ text }: Part): boolean {
  return text.startsWith('#cloud-config');
}

function cloudConfigOf({ text }: Part): z.infer<typeof cloudConfigSchema> {
  return cloudConfigSchema.safeParse(parse(text, { logLevel: 'silent' })).data ?? { write_files: [] };
}

function filesOf(configs: readonly z.infer<typeof cloudConfigSchema>[]): Map<string, string> {
  return new Map(configs.flatMap(({ write_files }) => write_files.map(({ path, content }) => [path, content])));
}
