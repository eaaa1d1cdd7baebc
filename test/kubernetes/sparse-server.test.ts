import { describe, expect, it } from 'vitest';
import { failure, success } from '../../local/simulators/kubernetes/endpoint.ts';
import { ClusterSimulator } from '../../local/simulators/kubernetes/simulator.ts';
import { jsonResponse } from '../../local/simulators/simulated-server.ts';
import type { HttpRequest, HttpResponse } from '../../shared/http/transport.ts';
import { connect } from './stage.ts';

const SECRETS = '/api/v1/namespaces/kube-system/secrets';
const TOKEN = { id: 'abc123', machine: 'workers-1', expiresAt: Date.parse('2099-01-01') };

/** Serves only nodes, pods and secrets, and fills in few of the fields that a real server adds. */
function startSparseServer() {
  const secrets = new Map<string, Record<string, string>>();
  const listOf = (...items: object[]) => jsonResponse(200, { items, metadata: { resourceVersion: '1' } });

  function serve({ method, url, body = '' }: HttpRequest): HttpResponse {
    const { pathname: path } = new URL(url);
    if (path === '/api/v1/nodes') return listOf({ metadata: { name: 'n', uid: 'u', resourceVersion: '1' } });
    if (path === '/api/v1/pods') return listOf({ metadata: { namespace: 'shop', name: 'web', uid: 'p' } });
    if (path.endsWith('/eviction')) return success(201);
    if (path === SECRETS) {
      const { metadata, stringData } = JSON.parse(body);
      if (secrets.has(metadata.name)) return failure(409, 'AlreadyExists', 'it exists');
      secrets.set(metadata.name, stringData);
      return jsonResponse(201, JSON.parse(body));
    }

    const name = path.slice(SECRETS.length + 1);
    const secret = secrets.get(name);
    if (!secret) return failure(404, 'NotFound', 'there is no such thing');
    if (method === 'DELETE') secrets.delete(name);
    const data = Object.fromEntries(Object.entries(secret).map(([key, value]) => [key, btoa(value)]));
    return jsonResponse(200, { kind: 'Secret', metadata: { name }, data });
  }

  return {
    secrets,
    cluster: connect(new ClusterSimulator().credentials('https://cluster.test'), async (request) => serve(request)),
  };
}

describe('a stand-in for the API server', () => {
  it('that does not find kube-system gives no identity, so that the caller tries again', async () => {
    await expect(startSparseServer().cluster.identity()).rejects.toMatchObject({ kind: 'Transient' });
  });

  it('has its nodes listed and drained, though lists have no kind and objects only a name and ids', async () => {
    const { cluster } = startSparseServer();

    const [node = expect.unreachable()] = await cluster.listNodes('unclaimed');

    expect(node).toMatchObject({ name: 'n', ready: false, taints: [] });
    expect(await cluster.evictPods(node)).toMatchObject({ waitingFor: 'Waiting for pod shop/web to stop' });
  });

  it("keeps one token for a machine until it is deleted, and no other machine's", async () => {
    const { cluster, secrets } = startSparseServer();

    const token = await cluster.ensureToken(TOKEN);
    expect(token).toBe(`abc123.${secrets.get('bootstrap-token-abc123')?.['token-secret']}`);
    expect(await cluster.ensureToken(TOKEN)).toBe(token);
    expect(await cluster.ensureToken({ ...TOKEN, machine: 'workers-10' })).toBeUndefined();
    await cluster.deleteToken(TOKEN);

    expect(secrets.size).toBe(0);
  });
});
