import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { bootstrapSchema } from '../../shared/domain/bootstrap.ts';
import { PROVIDER_NAMES, type ProviderName } from '../../shared/providers/registry.ts';
import { composeUserData } from '../../shared/providers/user-data.ts';
import { startWorld } from '../support/test-world.ts';
import { seeded, word } from './arbitraries.ts';

/** Each would mean something in a path, a query, a pattern or a filter. None is the name of anything. */
const NAMES = ['..', '../../x', 'x?injected=1', 'x&injected=1', 'x#', "x' or injected", '.*', '*', '%', '(', '\ud800'];
const TEXT = `a&injected=1 ?#/../ %41 + "'<b> $& \${x} \\ é😀`;

const TAG_FIELDS: Partial<Record<ProviderName, string>> = {
  azure: 'tags',
  cloudstack: 'tags',
  ec2: 'tags',
  openstack: 'metadata',
};

function stringsIn(value: unknown, seen = new Set()): string[] {
  if (typeof value === 'string') return [value];
  if (typeof value !== 'object' || value === null || seen.has(value)) return [];
  return Object.values(value instanceof Map ? [...value] : value).flatMap((it) => stringsIn(it, seen.add(value)));
}

describe.each(PROVIDER_NAMES)('on %s', (provider) => {
  it('a name that looks like syntax finds nothing, and bends no request', async () => {
    const { api, calls, cloud, pools } = await startWorld({ provider, sweepEverySeconds: false });
    const plan = (template: Record<string, unknown>) =>
      api('PUT', '/v1/pools/workers', { body: pools.spec({ template }), query: { dryRun: true } });
    const fields = Object.entries(cloud.samples.template).filter(([field, value]) => {
      return field !== 'provider' && typeof [value].flat()[0] === 'string';
    });

    const checked = [];
    for (const [field, value] of fields) {
      const named = (name: string) => plan({ [field]: Array.isArray(value) ? [name] : name });
      // A field that the cloud cannot be asked about takes any name.
      const isLookedUp = (await named('no-such-thing')).status === 422;
      if (isLookedUp) checked.push(field);
      for (const name of NAMES) {
        expect((await named(name)).status, `${field}: ${name}`).toBeOneOf(isLookedUp ? [422] : [200, 422]);
      }
    }

    expect(checked.length).toBeGreaterThan(1);
    for (const { input } of calls.filter(({ service }) => service === 'cloud')) {
      const url = new URL(String(input.url));
      const parameters = [url.searchParams, new URLSearchParams(String(input.body))];
      expect(String(input.url)).not.toMatch(/\/(\.|%2e){1,2}(\/|\?|$)|#/i);
      expect(parameters.some((it) => it.has('injected'))).toBe(false);
    }
  });

  it('tags, user data and secrets reach the VM as they were written', async () => {
    const { cloud, pools, secrets } = await startWorld({
      provider,
      sweepEverySeconds: false,
      cloud: { bootSeconds: () => 1, guestReportSeconds: 0 },
    });
    const tagField = TAG_FIELDS[provider];
    secrets.set('odd', `${TEXT} <<POOL_NAME>>`);

    await pools.applyAndSettle({
      template: {
        userData: `#!/bin/sh\n${TEXT}\n<<SECRET:odd>>`,
        ...(tagField && { [tagField]: { constructor: TEXT } }),
      },
    });

    const [vm] = cloud.ledger.vms;
    expect(vm?.userData).toBe(`#!/bin/sh\n${TEXT}\n${TEXT} <<POOL_NAME>>`);
    expect(stringsIn(vm).includes(TEXT)).toBe(tagField !== undefined);
  });
});

it('a kubelet flag stays one value in the join, alone or beside a script', async () => {
  const breakouts = fc.constantFrom(
    '\nEND\nreboot',
    'END',
    '\nruncmd: [reboot]',
    '$(reboot)',
    '\n---\n',
    '\r',
    '\u2028',
  );
  const values = fc
    .array(fc.oneof(word, breakouts), { maxLength: 3 })
    .map((parts) => Buffer.from(parts.join('')).toString());
  const compose = (value: string, userData?: string) =>
    composeUserData(
      { provider: 'any', userData, bootstrap: bootstrapSchema.parse({ type: 'kubeadm', kubeletArgs: { odd: value } }) },
      {
        pool: 'workers',
        machine: 'workers-000000-1',
        bootstrapToken: '000000.0000000000000000',
        secrets: new Map(),
        node: undefined,
        join: { apiServerEndpoint: 'cluster.test:6443', caCertHashes: [], caBundleHash: '' },
      },
    );

  const property = fc.asyncProperty(values, async (value) => {
    for (const userData of [undefined, '#!/bin/sh']) {
      const script = (await compose(value, userData))?.split('filename="zzz-poolwright-join"\n\n')[1] ?? '';
      // The shell ends a here-document at the first line that is its delimiter.
      const [content = '', rest] = script.split("<<'END'\n")[1]?.split(/(?<=\n)END\n/) ?? [];
      expect(parse(content).nodeRegistration.kubeletExtraArgs).toContainEqual({ name: 'odd', value });
      expect(rest).toMatch(/^exec kubeadm join --config \S+\n\n--\w+--\n$/);
    }
  });
  await fc.assert(property, seeded(150));
});
