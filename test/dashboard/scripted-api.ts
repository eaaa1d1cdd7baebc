import { onTestFinished } from 'vitest';
import { bearer, PoolwrightClient } from '../../cli/client/index.ts';
import { serveDashboard } from '../../cli/dashboard/server.ts';
import { listen } from '../../local/simulators/connect.ts';
import { jsonResponse } from '../../local/simulators/simulated-server.ts';
import type { EventView, MachineView, PoolStatus, PoolView } from '../../shared/domain/api/views.ts';
import type { Phase } from '../../shared/domain/phases.ts';
import { completeSpec, poolInputSchema } from '../../shared/domain/pool-spec.ts';
import type { HttpRequest, HttpResponse } from '../../shared/http/transport.ts';

export const TOKEN = 'the-users-token';
const PAGE_SIZE = 300;

/** Not Poolwright's API: it serves whatever views a test gives it, and notes what it was asked. */
class ScriptedApi {
  pools: PoolView[] = [poolView('workers')];
  machines: MachineView[] = [];
  events: EventView[] = [];
  refusal: HttpResponse | undefined;
  readonly requests: HttpRequest[] = [];

  async handle(request: HttpRequest) {
    this.requests.push(request);
    if (this.refusal) return this.refusal;
    const { pathname, searchParams } = new URL(request.url);
    const [pool, part, name] = pathname.split('/').slice(3);
    if (!pool) return page(this.pools, searchParams);
    if (part === 'scale') return jsonResponse(202, this.pools[0]);
    if (part === 'events') return page(this.events, searchParams);

    const machines = this.machines.filter(
      (machine) => machine.pool === pool && (searchParams.has('deleted') || machine.phase !== 'Deleted'),
    );
    if (!name) return page(machines, searchParams);
    const machine = machines.find((candidate) => candidate.name === name);
    return machine ? jsonResponse(200, machine) : jsonResponse(404, { message: 'Not Found' });
  }
}

/** A dashboard in front of a scripted API, both on loopback until the test ends. */
export async function startScripted() {
  const api = new ScriptedApi();
  const listener = await listen(api);
  const client = new PoolwrightClient({ url: listener.url, authorization: bearer(TOKEN) });
  const dashboard = await serveDashboard({ client, port: 0 });
  onTestFinished(async () => {
    await Promise.all([dashboard.close(), listener.close()]);
  });
  return { api, listener, client, dashboard };
}

export function poolView(name: string, status: Partial<PoolStatus> = {}): PoolView {
  const input = { name, replicas: status.desired, credentials: 'cloud', template: { provider: 'openstack' } };
  return {
    name,
    id: `${name}-abc123`,
    generation: 1,
    spec: completeSpec(poolInputSchema.parse(input)),
    status: { desired: 1, ready: 0, updated: 0, phases: {}, revision: 1, settled: false, conditions: [], ...status },
  };
}

/** `life` gives each phase with the second at which it began, counted from `epoch`. */
export function machineView(
  ordinal: number,
  life: Partial<Record<Phase, number>>,
  { epoch = 0, ...fields }: Partial<MachineView> & { epoch?: number } = {},
): MachineView {
  const timeline = Object.entries(life).map(([phase, second]) => ({
    phase: phase as Phase,
    at: new Date(epoch + second * 1000).toISOString(),
  }));
  const phase = timeline.at(-1)?.phase ?? 'Pending';
  return { name: `workers-abc123-${ordinal}`, pool: 'workers', phase, revision: 1, addresses: [], timeline, ...fields };
}

function page(items: unknown[], query: URLSearchParams) {
  const from = Number(query.get('nextToken'));
  const to = from + PAGE_SIZE;
  return jsonResponse(200, { items: items.slice(from, to), nextToken: to < items.length ? String(to) : undefined });
}
