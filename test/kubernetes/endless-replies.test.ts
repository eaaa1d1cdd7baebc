import { onTestFinished, vi } from 'vitest';
import { directTransport } from '../../local/simulators/connect.ts';
import { ClusterSimulator } from '../../local/simulators/kubernetes/simulator.ts';
import { describeEndlessReplies } from '../conformance/endless-replies.ts';
import { withPassingTime } from '../conformance/simulated-view.ts';
import { connect } from './stage.ts';

const ORIGIN = 'https://cluster.test';

describeEndlessReplies('kubernetes', async () => {
  vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const simulator = new ClusterSimulator();
  simulator.registerNode({ name: 'n' });
  const network = { transport: withPassingTime(directTransport(new Map([[ORIGIN, simulator]]))) };
  const cluster = connect(simulator.credentials(ORIGIN), (request) => network.transport(request));
  return {
    simulator,
    list: () => cluster.listNodes('unclaimed'),
    useTransport: (transport) => Object.assign(network, { transport }),
  };
});
