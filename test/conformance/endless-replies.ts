import { describe, expect, it } from 'vitest';
import type { SimulatedServer } from '../../local/simulators/simulated-server.ts';
import { REPLY_LIMITS } from '../../shared/http/limits.ts';
import { nodeTransport } from '../../shared/http/node-transport.ts';
import type { Transport } from '../../shared/http/transport.ts';
import type { ProviderName } from '../../shared/providers/registry.ts';
import { flood, MIB, makeListEndless, serveRaw } from '../support/endless.ts';
import { failureOf, POOL_ID } from './operator.ts';
import { simulate } from './simulated-view.ts';

/** A client whose list has one item, under fake timers that pass while it waits. */
interface Reader {
  readonly simulator: SimulatedServer;
  list(): Promise<unknown[]>;
  useTransport(transport: Transport): void;
}

/** What every driver and the cluster client do with a reply that never ends. */
export function describeEndlessReplies(api: ProviderName | 'kubernetes', start: () => Promise<Reader>) {
  const failsWith = (cause: string) => ({ kind: 'Transient', message: expect.stringContaining(cause) });

  describe('a list that never ends', () => {
    it('fails at the limit of pages, and is read again once it does end', async () => {
      const { simulator, list } = await start();
      const endless = makeListEndless(simulator, api);

      expect(await failureOf(list())).toMatchObject(failsWith('more than 1000 pages'));
      // EC2's driver reads two lists side by side.
      expect(endless.pages).toBeLessThanOrEqual(2 * REPLY_LIMITS.listPages);

      endless.mend();
      expect(await list()).toHaveLength(1);
    });

    it('fails at the limit of size', async () => {
      const { simulator, list } = await start();
      makeListEndless(simulator, api, { paddingBytes: 30 * MIB });

      expect(await failureOf(list())).toMatchObject(failsWith('more than 256 MiB'));
    });

    it('fails at the limit of time, though each page is prompt enough', async () => {
      const { simulator, list } = await start();
      const endless = makeListEndless(simulator, api, { pageSeconds: 7 });

      expect(await failureOf(list())).toMatchObject(failsWith('did not end within 60 s'));
      expect(endless.pages).toBeLessThan(20);
    });

    it('fails at the limit of one reply, on a real socket', async () => {
      const { list, useTransport } = await start();
      await list();
      const url = await serveRaw((response) => flood(response));
      useTransport((request) => nodeTransport({ ...request, url }));

      expect(await failureOf(list())).toMatchObject(failsWith('larger than 32 MiB'));
    });
  });
}

export async function driverAsReader(name: ProviderName): Promise<Reader> {
  const { cloud, operator } = await simulate(name);
  const pool = await operator.pool();
  cloud.plantVm({ name: `${POOL_ID}-1`, owner: pool });
  return {
    simulator: cloud,
    list: () => operator.list(pool),
    useTransport: (transport) => Object.assign(operator, { transport }),
  };
}
