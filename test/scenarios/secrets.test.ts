import { inspect } from 'node:util';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { PROVIDER_NAMES, type ProviderName } from '../../shared/providers/registry.ts';
import { composeUserData } from '../../shared/providers/user-data.ts';
import { POOL, problem } from '../api/replies.ts';
import { seeded } from '../input/arbitraries.ts';
import type { World } from '../support/world.ts';
import { only, startBriskWorld } from './brisk-world.ts';

const KEY = 'QZQZ first "line"\n  QZQZ: second # line\nQZQZ-third-line';
const FILE = '#cloud-config\nwrite_files:\n  - content: |\n      <<SECRET:key>>\n    path: /etc/key\n';

function render(userData: string, key: string) {
  const values = { machine: 'm-1', pool: 'p', bootstrapToken: undefined, node: undefined, join: undefined };
  return composeUserData({ provider: 'openstack', userData }, { ...values, secrets: new Map([['key', key]]) });
}

/** cloud-init reads YAML 1.1. */
const asCloudInit = (text = '') => parse(text, { version: '1.1' });

describe('a secret in a cloud-config', () => {
  it('reaches the VM whole', async () => {
    const { cloud, pools, secrets } = await startBriskWorld();
    secrets.set('key', KEY);

    await pools.applyAndSettle({ template: { userData: FILE } });

    const files = [{ content: `${KEY}\n`, path: '/etc/key' }];
    expect(asCloudInit(only(cloud.ledger.vms).userData)).toEqual({ write_files: files });
  });

  it('arrives whole in every kind of YAML text, whatever it holds', async () => {
    const text = [
      '#cloud-config',
      '# needs <<SECRET:key>>',
      'plain: <<SECRET:key>> # as it is',
      "single: 'it''s <<SECRET:key>>'",
      'double: "\\t<<SECRET:key>>@<<POOL_NAME>>"',
      'list: [echo, <<SECRET:key>>]',
      'folded: >-\n  a\n  <<SECRET:key>>\n',
      'literal: | # kept\n  a\n    <<SECRET:key>>',
      'last: 1',
    ].join('\n');
    const pieces = [...'\n\r\t "\'\\#:,[{&*!|-aé\u0085\u2028😀', ': ', '---', 'no', '007', '$&', '<<POOL_NAME>>'];
    const keys = fc.array(fc.constantFrom(...pieces), { minLength: 1, maxLength: 6 }).map((it) => it.join(''));

    const property = fc.asyncProperty(keys, async (key) => {
      expect(asCloudInit(await render(text, key))).toEqual({
        plain: key,
        single: `it's ${key}`,
        double: `\t${key}@p`,
        list: ['echo', key],
        folded: `a ${key}`,
        literal: `a\n  ${key}\n`,
        last: 1,
      });
    });
    await fc.assert(property, seeded(300));
  });

  it('leaves the text as written when the value is a word or a number', async () => {
    expect(await render(FILE, 'a-word')).toBe(FILE.replace('<<SECRET:key>>', 'a-word'));
    expect(await render('#cloud-config\nport: <<SECRET:key>>', '8080')).toBe('#cloud-config\nport: 8080');
  });

  it('arrives whole in a part of MIME multipart, beside a script that takes it as it is', async () => {
    const parts = [`Content-Type: text/cloud-config\n\n${FILE}`, '\n#!/bin/sh\ncat <<E\n<<SECRET:key>>\nE\n'];
    const text = `Content-Type: multipart/mixed; boundary="b"\n\n--b\n${parts.join('--b\n')}--b--\n`;

    const [, config = '', script] = (await render(text, KEY))?.split('--b\n') ?? [];

    expect(asCloudInit(config.split('\n\n')[1]).write_files[0].content).toBe(`${KEY}\n`);
    expect(script).toContain(`\n${KEY}\n`);
    await expect(render(text, 'a\n--b\nc')).rejects.toThrow(/line 15: <<SECRET:key>>/);
  });

  it.each([
    ['a Jinja template', `## template: jinja\n${FILE}`, 5],
    ['broken YAML', `${FILE}runcmd: [\n`, 4],
  ])('is refused with its place in %s', async (_, userData, line) => {
    const { api, pools, secrets } = await startBriskWorld();
    secrets.set('key', KEY);

    const reply = await api('PUT', POOL, { body: pools.spec({ template: { userData } }) });

    expect(reply).toMatchObject(problem(422, new RegExp(`^template.userData: line ${line}: <<SECRET:key>>`)));
    expect(reply.body.detail).not.toContain('QZQZ');
  });

  it('makes no VM once its value has changed to one that cannot arrive whole', async () => {
    const { cloud, pools, secrets, untilMachine } = await startBriskWorld();
    secrets.set('key', 'a-word');
    await pools.apply({ replicas: 0, template: { userData: `## template: jinja\n${FILE}` } });
    secrets.set('key', KEY);

    await pools.scale(1);

    expect((await untilMachine(({ lastError }) => lastError)).lastError?.message).toContain('line 5');
    expect(cloud.ledger.vmsEverCreated).toEqual([]);
  });
});

describe.each(PROVIDER_NAMES)('when %s quotes a secret of the user data', (provider: ProviderName) => {
  /** A driver may cut a message anywhere, and a piece of under 12 characters cannot be told from other text. */
  const pieces = [...KEY.slice(11)].map((_, start) => KEY.slice(start, start + 12).replace('\n', ' '));
  const piecesIn = (text: string) => pieces.filter((piece) => text.includes(piece));

  /** Every error begins with the secret, often enough for a driver to cut it short. */
  async function startQuoting() {
    const world = await startBriskWorld({ provider });
    const { cloud, secrets } = world;
    secrets.set('key', KEY);
    const quote = `${KEY} ${JSON.stringify(KEY)} `.repeat(12);
    const handle = cloud.handle.bind(cloud);
    cloud.handle = async (request) => {
      const reply = await handle(request);
      if (reply.status < 500) return reply;
      const inJson = JSON.stringify(quote).slice(1, -1);
      const body = reply.body.replace(/"(?:message|errortext)":"/, (start) => start + inJson);
      return { ...reply, body: body.replace('<Message>', (start) => start + quote) };
    };
    await world.pools.apply({ replicas: 0, template: { userData: '#!/bin/sh\ncat <<E\n<<SECRET:key>>\nE\n' } });
    return world;
  }

  async function failFor(world: World, roles: string[], start: () => Promise<unknown>) {
    const ends = roles.map((role) => world.cloud.failNext(role, { status: 500, times: Infinity }));
    await start();
    await world.advance(60);
    const said = [await world.table.items(), world.executions.all(), world.logs.splice(0)];
    for (const end of ends) end();
    return inspect(said, { depth: null, maxArrayLength: null, maxStringLength: null });
  }

  it('it is redacted while a machine boots, is swept and is deleted', async () => {
    const world = await startQuoting();
    const stages: [string[], () => Promise<unknown>][] = [
      [['getVm'], () => world.pools.scale(1)],
      [['listVms'], world.sweep],
      [['deleteVm'], () => world.pools.scale(0)],
    ];
    for (const [roles, start] of stages) {
      const said = await failFor(world, roles, start);
      expect(piecesIn(said), roles[0]).toEqual([]);
      expect(said, roles[0]).toContain('[redacted]');
      await world.pools.settle();
    }
  });

  it('and the secret cannot be read, its words are withheld and the deletion goes on', async () => {
    const world = await startQuoting();
    await world.pools.scale(1).then(() => world.pools.settle());
    world.secrets.clear();
    await world.advance(10);

    const said = await failFor(world, ['deleteVm'], () => world.pools.scale(0));

    expect(piecesIn(said)).toEqual([]);
    expect(said).toContain('is withheld');
    await world.pools.deleteAndWait();
    expect(world.cloud.ledger.vms).toEqual([]);
  });
});
