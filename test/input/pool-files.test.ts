import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { simulateCloud } from '../../local/simulators/registry.ts';
import { decodeText } from '../../shared/domain/decode-text.ts';
import { parseDocument } from '../../shared/domain/documents.ts';
import { InputError } from '../../shared/domain/errors.ts';
import { parsePoolInput } from '../../shared/providers/pool-input.ts';
import { loadProvider, PROVIDER_NAMES, type ProviderName } from '../../shared/providers/registry.ts';
import { cpuSecondsOf, damaged, seeded, withValueAt, word } from './arbitraries.ts';
import { fullPool } from './full-pool.ts';

const KIB = 1024;
/** Linear work on these sizes takes a tenth of this at most, and quadratic work many times it. */
const GENEROUS_CPU_SECONDS = 3;

const poolOn = async (provider: ProviderName) => fullPool((await simulateCloud(provider)).samples);
const filled = (unit: string, size = 250 * KIB) => unit.repeat(size / unit.length);

/** Undefined for a refusal. Any other error is a bug, and is thrown. */
async function unlessRefused<Value>(work: () => Value | Promise<Value>): Promise<Value | undefined> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

describe.each(PROVIDER_NAMES)('a pool on %s', (provider) => {
  it('is refused, or else accepted in a form that is accepted again unchanged, whatever one field holds', async () => {
    const fields = Object.keys((await loadProvider(provider)).templateSchema.shape);
    const pools = damaged(
      await poolOn(provider),
      fields.map((field) => ['template', field]),
    );
    const verdicts = new Set();

    const property = fc.asyncProperty(pools, async (pool) => {
      const accepted = await unlessRefused(() => parsePoolInput(JSON.parse(JSON.stringify(pool))));
      verdicts.add(accepted === undefined);
      if (accepted) expect(await parsePoolInput(JSON.parse(JSON.stringify(accepted)))).toEqual(accepted);
    });
    await fc.assert(property, seeded(120));
    expect(verdicts.size).toBe(2);
  });

  it('is judged quickly, however long the text in any field', async () => {
    const pool = await poolOn(provider);
    const fields = Object.keys((await loadProvider(provider)).templateSchema.shape).map((it) => ['template', it]);
    const paths = [...fields, ...Object.keys(pool).map((field) => [field]), ['template', 'provider']];
    const texts = ['a', '1', ' ', 'a-', 'ssh-rsa A '].map((unit) => `${filled(unit)}\n!`);

    const seconds = await cpuSecondsOf(async () => {
      for (const path of paths) {
        for (const text of texts) await unlessRefused(() => parsePoolInput(withValueAt(pool, path, text)));
      }
    });
    expect(seconds).toBeLessThan(GENEROUS_CPU_SECONDS);
  });
});

describe('a pool', () => {
  it.each([
    ['__proto__'],
    ['constructor'],
    ['template', '__proto__'],
    ['template', 'constructor'],
    ['template', 'metadata', '__proto__'],
    ['node', 'labels', '__proto__'],
    ['timeouts', '__proto__'],
  ])('is refused for the key %s %s %s, and no prototype changes', async (...path) => {
    const text = JSON.stringify(withValueAt(await poolOn('openstack'), path, { replicas: 9 }));

    for (const parse of [JSON.parse, parseDocument]) {
      await expect(async () => parsePoolInput(parse(text))).rejects.toThrow(`${path.join('.')}: `);
    }
    expect({}).not.toHaveProperty('replicas');
  });

  it('keeps the zeros before an id, and still reads them in a number', async () => {
    const text =
      'name: a\nreplicas: 010\ncredentials: a\ntemplate: {provider: openstack, flavor: 010, image: a, network: a}';

    expect(await parsePoolInput(parseDocument(text))).toMatchObject({ replicas: 10, template: { flavor: '010' } });
  });

  it.each(['1.0', '1.10', '12e4', '0x1F', '12345678901234567890'])(
    'keeps the label %s as it is typed',
    async (typed) => {
      const pool = { ...(await poolOn('openstack')), node: parseDocument(`labels: { build: ${typed} }`) };

      expect((await parsePoolInput(pool)).node?.labels).toEqual({ build: typed });
    },
  );

  it('keeps a label called constructor', async () => {
    const pool = await parsePoolInput({ ...(await poolOn('openstack')), node: { labels: { constructor: 'a' } } });

    expect(Object.entries(pool.node?.labels ?? {})).toEqual([['constructor', 'a']]);
  });

  const MULTIPART = 'Content-Type: multipart/mixed; boundary=b\n\n--b\n';
  it.each(
    Object.entries({
      'opening brackets': filled('<'),
      'unclosed placeholders': filled(`<<${' '.repeat(99)}`),
      'things like placeholders': filled('<<a>>'),
      'secrets with no end': filled('<<SECRET:a'),
      'carriage returns': `#!${filled('\r')}`,
      'headers with no body': filled('a:b\n'),
      'folded headers': `a:b\n${filled(' c\n')}`,
      'one long header': `Content-Type:${filled(' ')}\n\n`,
      'many content types': `${filled('content-type: multipart/\n')}\n`,
      'an indented body': `${MULTIPART}${filled(' ')}x`,
      'many dispositions': `${MULTIPART}${filled('content-disposition:')}`,
    }),
  )('with 250 KiB of user data is judged quickly: %s', async (_, userData) => {
    const pool = withValueAt(await poolOn('openstack'), ['template', 'userData'], userData);

    const seconds = await cpuSecondsOf(() => expect(parsePoolInput(pool)).rejects.toThrow('template.userData'));
    expect(seconds).toBeLessThan(GENEROUS_CPU_SECONDS);
  });
});

describe('a file', () => {
  const many = (count: number, line: (index: number) => string) => Array.from({ length: count }, (_, at) => line(at));
  const laughs = many(30, (index) => `a${index + 1}: &a${index + 1} [${Array(3).fill(`*a${index}`)}]`);
  const merges = many(30, (index) => `a${index + 1}: &a${index + 1} { <<: [*a${index}, *a${index}] }`);

  it.each([
    ['too large', filled('a', 1025 * KIB), 'larger than 1 MiB'],
    ['33 lists deep', `${'['.repeat(33)}${']'.repeat(33)}`, 'more than 32 deep'],
    ['all opening brackets', filled('[', 1000 * KIB), /more than/],
    ['all dashes', filled('- ', 1000 * KIB), /more than/],
    ['deep in its indentation', many(1000, (depth) => `${' '.repeat(depth)}a:`).join('\n'), 'more than 32 deep'],
    ['inside itself', 'a: &a [*a]', 'more than 32 deep'],
    ['merged into itself', 'a: &a { <<: *a }', /alias|deep/],
    ['a merge of what is no mapping', 'a: { <<: 1 }', 'merge'],
    ['aliases of aliases', ['a0: &a0 x', ...laughs].join('\n'), 'alias'],
    ['aliases of aliases of nothing', ['a0: &a0 []', ...laughs].join('\n'), 'aliases expanded'],
    ['merges of merges', ['a0: &a0 {}', ...merges].join('\n'), 'alias'],
    ['a great many anchors', many(40_000, (index) => `- &a${index} x\n- *a${index}`).join('\n'), /more than/],
    ['a great many keys', many(100_000, (index) => `k${index}: 1`).join('\n'), /more than/],
    ['a repeated key after many', `{${many(12_000, (index) => `k${index}`)},\nk1}`, 'line 2: this key appears twice'],
    ['brackets up to the limit', filled('[', 49_000), 'more than 32 deep'],
    ['mistakes up to the limit', filled('}', 49_000), 'line 1'],
    ['a great many documents', filled('---\na\n', 1000 * KIB), /more than/],
  ])('is refused quickly and clearly when it is %s', async (_, text, message) => {
    const seconds = await cpuSecondsOf(() => {
      const problem = expect.objectContaining({ name: 'InputError', message: expect.stringMatching(message) });
      expect(() => parseDocument(text)).toThrow(problem);
    });
    expect(seconds).toBeLessThan(GENEROUS_CPU_SECONDS);
  });

  it('may be 32 deep, and may use an anchor many times', () => {
    expect(parseDocument(`${'['.repeat(32)}${']'.repeat(32)}`)).toHaveLength(1);
    expect(parseDocument(`- &a x\n${'- *a\n'.repeat(20)}`)).toEqual(Array(21).fill('x'));
  });

  it('is read or refused, whatever is typed into it', async () => {
    const text = stringify(await poolOn('openstack'));
    const syntax = fc.constantFrom(...'{}[]:,-?&*!|>%@`\t'.split(''), '<<: ', '!!set ', '!!binary ', '*a', '\n---\n');
    const slips = fc.array(fc.tuple(fc.nat(text.length), fc.nat(5), fc.oneof(syntax, word)), { maxLength: 3 });

    const property = fc.asyncProperty(slips, async (edits) => {
      const typed = edits.reduce((rest, [at, cut, added]) => rest.slice(0, at) + added + rest.slice(at + cut), text);
      await unlessRefused(() => parsePoolInput(parseDocument(decodeText(Buffer.from(typed)))));
    });
    await expect(fc.assert(property, seeded(200))).resolves.toBeUndefined();
  });
});
