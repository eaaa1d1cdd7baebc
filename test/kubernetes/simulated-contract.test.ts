import { afterAll, beforeAll } from 'vitest';
import { type Listener, listen } from '../../local/simulators/connect.ts';
import { ClusterSimulator } from '../../local/simulators/kubernetes/simulator.ts';
import { describeClusterContract } from './cluster-contract.ts';
import type { Stage } from './stage.ts';

/** Of the simulator's CA, as openssl computes it. */
const CA_CERT_HASH = 'sha256:7a985e0abd2a46d9a932675110fe0a5536c8f9e6552f7e686656925da5c8e880';

const simulator = new ClusterSimulator({ terminationSeconds: Infinity, detachSeconds: Infinity });
const { ledger } = simulator;
const budgets = new Set<string>();
let listener: Listener;

beforeAll(async () => {
  listener = await listen(simulator);
});
afterAll(() => listener.close());

describeClusterContract(
  (): Stage => ({
    kubeconfig: simulator.credentials(listener.url),
    identity: () => ledger.identity,
    caCertHash: () => CA_CERT_HASH,
    acceptsToken: (token) => simulator.acceptsToken(token),
    tokenExpiry: (id) => ledger.tokenStore.get(`bootstrap-token-${id}`)?.data.expiration,
    registerNode: (node) => simulator.registerNode(node),
    removeNode: (name) => simulator.removeNode(name),
    addTaint: (node, taint) => simulator.addTaint(node, taint),
    setConditions: (node, statuses) => simulator.setConditions(node, statuses),
    requestCertificate: (request) => simulator.requestCertificate(request),
    addPod: (pod) => simulator.addPod(pod),
    finishPod: (name) => simulator.removePod(name),
    endContainers: (name) => simulator.endContainers(name),
    deleteDaemonSetOf: (pod) => simulator.deletePod(pod),
    addAdmissionPolicy: (policy) => simulator.addAdmissionPolicy(policy),
    podState(name) {
      const pod = ledger.podStore.get(`default/${name}`);
      if (!pod) return 'gone';
      return pod.terminatingSince === undefined ? 'present' : 'terminating';
    },
    setBudget(budget) {
      if (budgets.has(budget.name)) simulator.changeBudget(budget.name, budget);
      else simulator.addBudget(budget);
      budgets.add(budget.name);
    },
  }),
);
