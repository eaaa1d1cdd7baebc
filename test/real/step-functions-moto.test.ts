import { randomUUID } from 'node:crypto';
import {
  CreateStateMachineCommand,
  DescribeExecutionCommand,
  paginateGetExecutionHistory,
  SFNClient,
  StartExecutionCommand,
} from '@aws-sdk/client-sfn';
import { afterAll, beforeAll, describe, it } from 'vitest';
import { type Definition, loadDefinition } from '../../local/definition.ts';
import { type AwsEndpoint, success } from '../../local/runtime/aws-wire.ts';
import { Engine } from '../../local/runtime/engine.ts';
import { HANDLERS } from '../../local/runtime/handlers.ts';
import { type Invoke, invokeHandler } from '../../local/runtime/lambda.ts';
import { localPlatform } from '../../local/runtime/runtime.ts';
import { directTransport, type Listener, listen } from '../../local/simulators/connect.ts';
import { simulateCloud } from '../../local/simulators/registry.ts';
import type { SimulatedCloud } from '../../local/simulators/simulated-cloud.ts';
import { jsonResponse } from '../../local/simulators/simulated-server.ts';
import { payloadSchema } from '../../shared/domain/messages.ts';
import { stepSchema } from '../../shared/domain/steps.ts';
import { type Moto, startMoto } from '../testbeds/moto.ts';
import { startLiveInstallation } from './live-installation.ts';

interface Scene {
  readonly bootSeconds?: number;
  readonly pool?: object;
  readonly prepare?: (cloud: SimulatedCloud) => void;
  /** Its first invocation fails, as when a Lambda is killed. */
  readonly crashingStep?: string;
}

interface Outcome {
  readonly states: string[];
  readonly status: string | undefined;
  readonly error: string | undefined;
  readonly cause: string | undefined;
}

type Run = (name: string, input: string, invoke: Invoke) => Promise<Outcome>;

const CLOUD_URL = 'https://cloud.test';
const SILENCE = { log() {}, metric() {}, flush() {} };

const invokersByMachine = new Map<string, Invoke>();
let definition: Definition;
let lambda: Listener;
let moto: Moto;
let client: SFNClient;
let stateMachineArn: string | undefined;

beforeAll(async () => {
  definition = await loadDefinition();
  lambda = await listen({
    async handle({ url, body = '' }) {
      const step = stepSchema.parse(/([\w-]+)\/invocations/.exec(decodeURIComponent(url))?.[1]);
      const event = JSON.parse(body);
      try {
        return jsonResponse(200, await invokersByMachine.get(event.machine)?.(step, event));
      } catch (error) {
        const failure = { errorType: 'Error', errorMessage: String(error) };
        return jsonResponse(200, failure, { 'x-amz-function-error': 'Unhandled' });
      }
    },
  });
  moto = await startMoto({ lambdaPort: Number(new URL(lambda.url).port) });
  client = new SFNClient({ ...moto.clientConfig, region: 'us-east-1' });
  const roleArn = 'arn:aws:iam::123456789012:role/machines';
  ({ stateMachineArn } = await client.send(
    new CreateStateMachineCommand({ name: 'machines', roleArn, definition: JSON.stringify(definition) }),
  ));
});
afterAll(() => Promise.all([moto.stop(), lambda.close()]));

const onMoto: Run = async (name, input, invoke) => {
  invokersByMachine.set(JSON.parse(input).machine, invoke);
  const { executionArn } = await client.send(new StartExecutionCommand({ stateMachineArn, name, input }));
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, 500));
    const { status } = await client.send(new DescribeExecutionCommand({ executionArn }));
    if (status === 'RUNNING') continue;

    const events = [];
    for await (const page of paginateGetExecutionHistory({ client }, { executionArn }))
      events.push(...(page.events ?? []));
    const { error, cause } = events.at(-1)?.executionFailedEventDetails ?? {};
    return { states: events.flatMap((event) => event.stateEnteredEventDetails?.name ?? []), status, error, cause };
  }
};

const onEmbedded: Run = async (name, input, invoke) => {
  const { events } = new Engine(definition, invoke).run(name, { state: definition.StartAt, input: JSON.parse(input) });
  const states = [];
  for await (const event of events) {
    if (event.type === 'StateEntered') states.push(event.state.name);
    if (event.type === 'ExecutionSucceeded') return { states, status: 'SUCCEEDED', error: undefined, cause: undefined };
    if (event.type === 'ExecutionFailed')
      return { states, status: 'FAILED', error: event.Error, cause: `${event.Cause}` };
  }
  throw new Error(`${name} did not end`);
};

/** Has an engine run the first execution of a one-machine pool, with the real handlers, on a simulated OpenStack. */
async function play({ bootSeconds = 3, pool, prepare, crashingStep }: Scene, run: Run) {
  const cloud = await simulateCloud('openstack', { bootSeconds: () => bootSeconds });
  const invocations: { step: string; event: unknown; result?: unknown }[] = [];
  let begin: (request: { name: string; input: string }) => void;
  const requested = new Promise<Parameters<typeof begin>[0]>((resolve) => {
    begin = resolve;
  });
  const aws: AwsEndpoint = async (call) => {
    if (call.service !== 'states') return installation.runtime.serve(call);
    begin(JSON.parse(call.body));
    return success({});
  };
  const platform = localPlatform(aws, directTransport(new Map([[CLOUD_URL, cloud]])), SILENCE);
  const invoke: Invoke = (name, event) => invokeHandler(HANDLERS[name](platform), { name, event, id: randomUUID() });
  const installation = await startLiveInstallation(invoke);

  try {
    installation.credentials.set('cloud', cloud.credentials(CLOUD_URL));
    prepare?.(cloud);
    const { template, addressPrefix } = cloud.samples;
    const withAddresses = { ...template, addresses: `${addressPrefix}.0/24` };
    await installation.apply({ name: 'workers', credentials: 'cloud', template: withAddresses, ...pool });

    const { name, input } = await requested;
    const outcome = await run(name, input, async (step, event) => {
      const crashes = step === crashingStep && !invocations.some((earlier) => earlier.step === step);
      const result = crashes ? undefined : await invoke(step, event);
      invocations.push({ step, event, result });
      if (crashes) throw new Error('the runtime exited');
      return result;
    });
    return { cloud, name, input, outcome, invocations };
  } finally {
    installation.runtime.stop();
  }
}

/** How often a step repeats depends on the clock, so runs in real time agree only in the states and their order. */
const course = ({ states, ...end }: Outcome) => ({
  ...end,
  states: [...new Set(states.filter((it) => !/^Wait/.test(it)))],
});

const SCENES: [string, Scene, Partial<Outcome> & { waits: string }][] = [
  ['a success', {}, { status: 'SUCCEEDED', waits: 'Wait for the VM' }],
  [
    'a back-off',
    { prepare: (cloud) => cloud.failNext('initialize', { status: 500 }) },
    { status: 'SUCCEEDED', waits: 'Wait to initialize' },
  ],
  ['a crash that is retried', { crashingStep: 'create' }, { status: 'SUCCEEDED', waits: 'Wait for the VM' }],
  [
    'a timeout',
    { bootSeconds: Infinity, pool: { timeouts: { creation: '15s' } } },
    { status: 'FAILED', error: 'MachineFailed', waits: 'Wait for the VM' },
  ],
];

describe.concurrent("moto's Step Functions and the embedded engine", () => {
  it.for(SCENES)('agree on %s', async ([, scene, { waits, ...end }], { expect }) => {
    const [theirs, ours] = await Promise.all([play(scene, onMoto), play(scene, onEmbedded)]);

    expect(course(theirs.outcome)).toEqual(course(ours.outcome));
    for (const { outcome, cloud } of [theirs, ours]) {
      expect(outcome).toMatchObject({ ...end, states: expect.arrayContaining([waits]) });
      expect(cloud.ledger.vmsEverCreated).toHaveLength(1);
    }

    // Given the very results that moto was, the embedded engine must enter the same states and pass the same payloads.
    const script = [...theirs.invocations];
    const asked: object[] = [];
    const replayed = await onEmbedded(theirs.name, theirs.input, async (step, event) => {
      const { result } = script.shift() ?? {};
      asked.push({ step, event, result });
      return payloadSchema.parse(result);
    });
    expect(replayed).toEqual(theirs.outcome);
    expect(asked).toEqual(theirs.invocations);
  });
});
