import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { findMisspeltPlaceholder } from '../../shared/domain/placeholders.ts';
import { Redactor } from '../../shared/domain/redaction.ts';
import { renderUserData, secretsNamedIn } from '../../shared/domain/user-data.ts';
import { cpuSecondsOf, seeded, word } from '../input/arbitraries.ts';

const VALUES = { machine: 'workers-000000-1', pool: 'workers', bootstrapToken: undefined, secrets: new Map() };

describe('user data', () => {
  it.each([undefined, 'gzip'])("is filled in an Ignition file's base64, with compression %s", (compression) => {
    const bytes = Buffer.from('é <<MACHINE_NAME>> <<SECRET:key>>');
    const source = `data:;base64,${(compression ? gzipSync(bytes) : bytes).toString('base64')}`;
    const text = JSON.stringify({ ignition: {}, storage: { files: [{ contents: { compression, source } }] } });

    const rendered = JSON.parse(renderUserData(text, { ...VALUES, secrets: new Map([['key', 'ü\n"']]) }));

    const filled = Buffer.from(rendered.storage.files[0].contents.source.replace('data:;base64,', ''), 'base64');
    expect(String(compression ? gunzipSync(filled) : filled)).toBe('é workers-000000-1 ü\n"');
    expect(secretsNamedIn(text)).toEqual(['key']);
  });

  it('takes a secret as it is, even one that looks like a placeholder or a replacement pattern', () => {
    const property = fc.property(word, (secret) => {
      const secrets = new Map([['constructor', secret]]);

      expect(renderUserData('<<SECRET:constructor>>@<<POOL_NAME>>', { ...VALUES, secrets })).toBe(`${secret}@workers`);
    });
    fc.assert(property, seeded(200));
  });

  it.each(['<<BOOTSTRAP_TOKEN>>', '<<SECRET:toString>>'])('is never sent with %s unfilled', (text) => {
    expect(() => renderUserData(text, VALUES)).toThrow(`no value was given for ${text}`);
  });

  it('names each secret once', () => {
    expect(secretsNamedIn('<<SECRET:a>> <<SECRET:b.c>> <<SECRET:a>> <<SECRET:../d>>')).toEqual(['a', 'b.c']);
  });

  it.each([
    ['<<MACHINE_NAM>>', 'MACHINE_NAME'],
    ['<< POOL_NAME >>', 'POOL_NAME'],
    ['<<bootstrap_token>>', 'BOOTSTRAP_TOKEN'],
    ['<<STARTUP_TAINT>', 'STARTUP_TAINT'],
    ['<POOL_NAME>>', 'POOL_NAME'],
    ['<<SECRETS:db>>', 'SECRET:db'],
    ['<<SECRET:../db>>', 'SECRET:name'],
  ])('is refused with %s', (written, meant) => {
    expect(findMisspeltPlaceholder(`echo ${written}\n`)).toBe(
      `${written} is not a placeholder. Did you mean <<${meant}>>?`,
    );
  });

  it.each(['cat <<EOF>>log', 'cat <<SECRET >file', 'echo $((1 << 2 >> 1))', '<a><b>>'])('leaves %s alone', (text) => {
    expect(findMisspeltPlaceholder(text)).toBeUndefined();
    expect(renderUserData(text, VALUES)).toBe(text);
  });
});

describe('redaction', () => {
  function redactorOf(credentials: object) {
    const redactor = new Redactor();
    redactor.addFieldsOf(credentials);
    return redactor;
  }

  it('hides the secret fields of credentials at any depth, and keeps the rest', () => {
    const redactor = redactorOf({ region: 'region-one', auth: { password: 'pass.*(word', apiKey: 'the-api-key' } });

    expect(redactor.redact('region-one: pass.*(word, the-api-key')).toBe('region-one: [redacted], [redacted]');
  });

  it('hides the whole of a secret that contains another', () => {
    expect(redactorOf({ token: 'secret', password: 'secret-and-more' }).redact('secret-and-more')).toBe('[redacted]');
  });

  it('leaves no part of a secret where a long message is cut', () => {
    const redactor = redactorOf({ token: 'QQQQQQQQQQ' });
    const property = fc.property(fc.integer({ min: 480, max: 510 }), (offset) => {
      expect(redactor.redact(`${' '.repeat(offset)}QQQQQQQQQQ zzzzzz.${'z'.repeat(16)}`)).not.toMatch(/[Qz]/);
    });
    fc.assert(property, seeded(60));
  });

  it('hides user data that a cloud quotes, but not the path of a resource', () => {
    const path = '/subscriptions/1/resourceGroups/nodes/providers/Microsoft/virtualMachines/workers';
    const encoded = btoa('#cloud-config\nruncmd:\n  - echo this is the user data of one machine');

    expect(new Redactor().redact(`${path}: ${encoded}`)).toBe(`${path}: [redacted]`);
  });

  it('is quick on a reply of a megabyte', async () => {
    const redactAll = () => ['a', 'a/', 'a.'].map((unit) => new Redactor().redact(unit.repeat(2 ** 20)));

    expect(await cpuSecondsOf(redactAll)).toBeLessThan(3);
  });
});
