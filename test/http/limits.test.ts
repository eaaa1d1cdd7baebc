import type { ServerResponse } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { send } from '../../shared/http/calls.ts';
import { readList } from '../../shared/http/lists.ts';
import { nodeTransport } from '../../shared/http/node-transport.ts';
import { flood, MIB, serveRaw } from '../support/endless.ts';

const get = (url: string, timeoutMs = 100_000) => nodeTransport({ method: 'GET', url, headers: {}, timeoutMs });

describe('one reply', () => {
  it('is read whole up to the limit, and refused past it', async () => {
    const url = await serveRaw((response, path) => flood(response, Number(path.slice(1))));

    expect((await get(`${url}/32`)).body.length).toBe(32 * MIB);
    await expect(get(`${url}/33`)).rejects.toThrow('the reply is larger than 32 MiB');
  });

  it("leaves a create's outcome unknown when it is too large", async () => {
    const url = await serveRaw((response) => flood(response));

    const sent = send(nodeTransport, { method: 'POST', url, headers: {} }, { creates: true });

    await expect(sent).rejects.toMatchObject({ kind: 'OutcomeUnknown' });
  });

  it('fails in time when it begins and never ends', async () => {
    const url = await serveRaw((response) => response.write('{"servers":['));

    await expect(get(url, 1000)).rejects.toThrow('within 1 s');
  });
});

describe('many reads of one endpoint', () => {
  it('hold a limited amount of replies, while small ones and other endpoints get through', async () => {
    const unfinished: ServerResponse[] = [];
    const most = Buffer.alloc(30 * MIB, ' ');
    const broken = await serveRaw((response, path) => {
      if (path === '/small') return void response.end('{}');
      unfinished.push(response);
      response.write(most);
    });
    const healthy = await serveRaw((response) => flood(response, 30));

    const reads = Array.from({ length: 5 }, () => get(broken));
    await expect(Promise.race(reads)).rejects.toThrow('together are larger than 128 MiB');
    expect((await get(`${broken}/small`)).body).toBe('{}');
    expect((await get(healthy)).body.length).toBe(30 * MIB);

    for (const response of unfinished) response.end();
    const outcomes = await Promise.allSettled(reads);
    expect(outcomes.filter(({ status }) => status === 'fulfilled')).toHaveLength(4);
  });

  it('hold a limited amount of lists, and give it back', async () => {
    const body = ' '.repeat(10 * MIB);
    const held = { now: 0, most: 0 };
    async function list(url: string, pages: number) {
      let read = 0;
      const transport = () => setImmediate({ status: 200, headers: {}, body });
      return readList('servers', async (meter, page: number = 1) => {
        await send(transport, { method: 'GET', url, headers: {} }, { list: meter });
        if (pages === Infinity) {
          read += 10;
          held.now += 10;
          held.most = Math.max(held.most, held.now);
        }
        return { items: [page], next: page < pages ? page + 1 : undefined };
      }).finally(() => (held.now -= read));
    }

    const endless = Promise.allSettled(Array.from({ length: 40 }, () => list('https://broken.test', Infinity)));
    expect(await list('https://healthy.test', 20)).toHaveLength(20);

    expect(new Set((await endless).map(({ status }) => status))).toEqual(new Set(['rejected']));
    expect(held.most).toBeLessThanOrEqual(256);
    expect(await list('https://broken.test', 25)).toHaveLength(25);
  });

  it('hold a limited number of items, however short their text is', async () => {
    const transport = () => setImmediate({ status: 200, headers: {}, body: '' });
    const held = { now: 0, most: 0 };
    async function endlessList() {
      let own = 0;
      return readList('servers', async (list, page: number = 1) => {
        await send(transport, { method: 'GET', url: 'https://broken.test', headers: {} }, { list });
        own += 1000;
        held.now += 1000;
        held.most = Math.max(held.most, held.now);
        return { items: Array(1000).fill(page), next: page + 1 };
      }).finally(() => (held.now -= own));
    }

    await Promise.allSettled(Array.from({ length: 20 }, endlessList));

    expect(held.most).toBeLessThan(300_000);
  });
});

describe('one list', () => {
  const listOf = (pages: number, itemsEach: number) =>
    readList('servers', async (_, page: number = 1) => ({
      items: Array(itemsEach).fill(page),
      next: page < pages ? page + 1 : undefined,
    }));

  it('is read whole up to its limits, and is never cut short past them', async () => {
    expect(await listOf(1000, 100)).toHaveLength(100_000);
    await expect(listOf(1001, 1)).rejects.toThrow('the list of servers has more than 1000 pages');
    await expect(listOf(1, 500_000)).rejects.toThrow('the list of servers has more than 100000 items');
  });
});
