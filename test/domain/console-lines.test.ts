import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Redactor } from '../../shared/domain/redaction.ts';
import { consoleLines } from '../../shared/remote/console.ts';
import { cpuSecondsOf, seeded } from '../input/arbitraries.ts';

const TOKEN = 'k7x2qp.f3n8w1zr5m0v9t4c';

function linesOf(output: string, ...secrets: string[]): string[] {
  const redactor = new Redactor();
  for (const secret of secrets) redactor.add(secret);
  return consoleLines(output, redactor);
}

describe("a console's lines", () => {
  it('end at any line break, and leave out empty ones', () => {
    expect(linesOf('one\r\n\r\n\ttwo \r\r\n10%\r20%\nlogin: ')).toEqual(['one', '\ttwo', '10%', '20%', 'login:']);
  });

  it('lose colours, titles and marks that reorder text', () => {
    expect(linesOf('[\u001B[0;32m OK \u001B[0m] \u001B]0;title\u0007a\u202Eb\u009B2Jc\0\b')).toEqual(['[ OK ] abc']);
  });

  it('lose what Nova leaves of a colour', () => {
    expect(linesOf('[[0;1;31mFAILED[0m] Failed to start [0;1;39mkubelet[0m.')).toEqual([
      '[FAILED] Failed to start kubelet.',
    ]);
  });

  it('hold no control character but the tab, whatever the guest wrote', () => {
    const unit = fc.constantFrom(...'\u001B\u009B\u009D\u0007\u007F\0\r\n[]P;0ma\\');
    const property = fc.property(fc.string({ unit, maxLength: 40 }), (output) => {
      expect(linesOf(output).join('')).not.toMatch(/\p{Cc}/u);
    });
    fc.assert(property, seeded(300));
  });

  it.each([`--token ${TOKEN}`, `token%3D${TOKEN}`, `'join\\n${TOKEN}_'`, `K10ab::${TOKEN}`])(
    'hide the token in %s',
    (line) => {
      expect(linesOf(line)).toEqual([line.replace(TOKEN, '[redacted]')]);
    },
  );

  it('hide each line of a secret, behind any prefix', () => {
    const output = '[ 9.1] cloud-init[7]: user: registry-robot\r\n[ 9.2] cloud-init[7]: pass: hunter2hunter2\r\n';

    expect(linesOf(output, 'user: registry-robot\n  pass: hunter2hunter2')).toEqual([
      '[ 9.1] cloud-init[7]: [redacted]',
      '[ 9.2] cloud-init[7]: [redacted]',
    ]);
  });

  it.each([
    ['split by an escape sequence', 'my"pa\u001B[1mssword'],
    ['after a broken escape sequence', '\u001B[my"password'],
    ['in JSON', 'my\\"password'],
    ['in base64', btoa('my"password')],
  ])('hide a secret %s', (_how, output) => {
    // A broken sequence swallows the start of the replacement instead.
    expect(linesOf(output, 'my"password')).toEqual([expect.stringMatching(/^(\[r)?edacted\]=*$/)]);
  });

  it('hide a secret that a shell has quoted in its trace', () => {
    expect(linesOf("+ login 'it'\\''s-secret'", "it's-secret")).toEqual(["+ login '[redacted]'"]);
  });

  it('hide a private key that Poolwright has never seen', () => {
    const output = 'before\n-----BEGIN EC PRIVATE KEY-----\nab/cd\n-----END EC PRIVATE KEY-----\nafter';

    expect(linesOf(output)).toEqual(['before', '[redacted]', 'after']);
  });

  it('leave no part of a secret where the output or a long line is cut', () => {
    const secret = 'Q'.repeat(30);
    for (let offset = 0; offset < 40; offset++) {
      expect(linesOf(`${secret}\n${'x\n'.repeat(29_980 + offset)}`, secret).join()).not.toContain('Q');
      expect(linesOf(`${'-'.repeat(465 + offset)}${secret}`, secret).join()).not.toContain('Q');
    }
  });

  it('are quick to make from a megabyte of any shape', async () => {
    const units = ['a', 'a.', '\r', ' ', '\u001B[', '\u001B]', '\u001B[;', '-----BEGIN '];
    const readAll = () => units.map((unit) => linesOf(`${unit.repeat(50_000 / unit.length)}\n`.repeat(20)));

    expect(await cpuSecondsOf(readAll)).toBeLessThan(3);
  });
});
