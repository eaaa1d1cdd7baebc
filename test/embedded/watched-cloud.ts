import { onTestFinished } from 'vitest';
import { listen } from '../../local/simulators/connect.ts';
import { simulateCloud } from '../../local/simulators/registry.ts';
import type { HttpRequest, HttpResponse } from '../../shared/http/transport.ts';

const CALLS = {
  createVm: /^POST .*\/servers$/,
  listVms: /^GET .*\/servers\/detail/,
  initialize: /^PUT .*\/ports\/[^/]+$/,
  deleteVm: /^DELETE .*\/servers\/[^/]+$/,
};

/** Stands between Poolwright and the cloud for one call, which takes effect when it calls `carryOut`. */
type Interception = (carryOut: () => Promise<HttpResponse>, request: HttpRequest) => Promise<HttpResponse>;

/** A simulated OpenStack on loopback. A test steps into its calls to act at an exact moment, however slow the machine. */
export async function startWatchedCloud() {
  const cloud = await simulateCloud('openstack', { bootSeconds: () => 0.5, deleteSeconds: 0 });
  const interceptions = new Map<RegExp, Interception>();

  const listener = await listen({
    handle(request) {
      const carryOut = () => cloud.handle(request);
      const [, interception] = [...interceptions].find(([call]) => call.test(`${request.method} ${request.url}`)) ?? [];
      return interception ? interception(carryOut, request) : carryOut();
    },
  });
  onTestFinished(listener.close);

  return {
    cloud,
    credentials: cloud.credentials(listener.url),
    /** Returns a way to stop. */
    intercept(call: keyof typeof CALLS, interception: Interception) {
      interceptions.set(CALLS[call], interception);
      return () => interceptions.delete(CALLS[call]);
    },
  };
}
