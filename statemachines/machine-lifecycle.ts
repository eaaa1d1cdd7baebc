import { Duration } from 'aws-cdk-lib';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import * as sfn from 'aws-cdk-lib/aws-stepfunctions';
import { LambdaInvoke } from 'aws-cdk-lib/aws-stepfunctions-tasks';
import { Construct } from 'constructs';
import { TIMEOUT_SECONDS } from '../shared/domain/deployment.ts';
import { HANDOVERS, type Handover, RESTS, type Rest, STEPS, type Step } from '../shared/domain/lifecycle.ts';

type Next = Step | Rest | Handover;

interface StepText {
  readonly task: string;
  readonly comment: string;
  readonly wait: string;
  /** The usual ways on, which get an edge of their own. Any other goes by way of `Route`. */
  readonly onward: readonly Next[];
}

const STEP_TEXTS: Record<Step, StepText> = {
  'reserve-ip': {
    task: 'Reserve IP',
    comment: "Claims an address. The holder of the network's lock reserves for all who wait.",
    wait: 'Wait for an address',
    onward: ['create'],
  },
  create: {
    task: 'Create',
    comment: 'Records an intent, asks the cloud for one resource, and returns at once.',
    wait: 'Wait to create',
    onward: ['poll'],
  },
  poll: {
    task: 'Poll',
    comment: 'Asks whether the VM is provisioned.',
    wait: 'Wait for the VM',
    onward: ['initialize'],
  },
  initialize: {
    task: 'Initialize',
    comment: "Does the cloud's work after provisioning. It is retried alone.",
    wait: 'Wait to initialize',
    onward: ['join', 'running'],
  },
  join: {
    task: 'Join',
    comment: 'Finds the node, lifts its startup taint, and waits until it can take pods.',
    wait: 'Wait for the node',
    onward: ['running'],
  },
  drain: { task: 'Drain', comment: 'Cordons the node and evicts its pods.', wait: 'Wait for pods', onward: ['delete'] },
  delete: {
    task: 'Delete',
    comment: 'Deletes the VM and all that was made for it, and sees it gone.',
    wait: 'Wait for deletion',
    onward: ['deleted'],
  },
};

const END_TEXTS: Record<Rest | Handover, readonly [name: string, comment: string]> = {
  running: ['Running', 'The machine is ready.'],
  failed: ['Failed', 'The machine could not be made. Its pool removes and replaces it.'],
  kept: ['Kept for inspection', 'The failed VM stays until keepFailed has passed.'],
  deleted: ['Deleted', 'Nothing is left of the machine.'],
  superseded: ['Superseded', 'A later run owns the machine.'],
  paused: ['Paused', 'The pool is paused. Resuming it starts a new run.'],
  continued: ['Continued', 'The history is long. The next sweep carries on in a new run.'],
};

export interface MachineLifecycleProps {
  readonly steps: Readonly<Record<Step, IFunction>>;
}

/** The states that take one machine to rest. Each step says what comes next and how long to wait before it. */
export class MachineLifecycle extends Construct {
  readonly definition: sfn.DefinitionBody;

  constructor(scope: Construct, id: string, { steps }: MachineLifecycleProps) {
    super(scope, id);

    const tasks = mapKeys(STEPS, (step) => this.#task(step, steps[step]));
    const waits = mapKeys(STEPS, (step) => {
      const wait = new sfn.Wait(this, STEP_TEXTS[step].wait, { time: sfn.WaitTime.secondsPath('$.waitSeconds') });
      wait.next(tasks[step]);
      return wait;
    });
    const states = { ...tasks, ...mapKeys([...RESTS, ...HANDOVERS], (end) => this.#end(end)) };

    const choose = (name: string, options: readonly Next[], otherwise: sfn.IChainable): sfn.Choice => {
      const choice = new sfn.Choice(this, name);
      for (const option of options) {
        const isNext = sfn.Condition.stringEquals('$.next', option);
        const step = STEPS.find((candidate) => candidate === option);
        if (step) choice.when(sfn.Condition.and(isNext, ...MUST_WAIT), waits[step]);
        choice.when(isNext, states[option]);
      }
      return choice.otherwise(otherwise);
    };

    const route = choose('Route', [...STEPS, ...RESTS, 'paused', 'continued'], states.superseded);
    for (const step of STEPS) {
      const { task, onward } = STEP_TEXTS[step];
      tasks[step].next(choose(`After ${task}`, [step, ...onward], route));
    }
    this.definition = sfn.DefinitionBody.fromChainable(route);
  }

  #task(step: Step, lambdaFunction: IFunction): LambdaInvoke {
    const task = new LambdaInvoke(this, STEP_TEXTS[step].task, {
      lambdaFunction,
      comment: STEP_TEXTS[step].comment,
      payloadResponseOnly: true,
      retryOnServiceExceptions: false,
      taskTimeout: sfn.Timeout.duration(Duration.seconds(TIMEOUT_SECONDS[step] + 15)),
    });
    // A machine that waits for its function has not failed. A new account may run as few as ten functions at once, and
    // a function in a VPC that has been idle for 14 days takes minutes to wake.
    task.addRetry({
      errors: [
        'Lambda.TooManyRequestsException',
        'Lambda.ResourceNotReadyException',
        'Lambda.ResourceConflictException',
        'Lambda.ENINotReadyException',
      ],
      interval: Duration.seconds(1),
      maxAttempts: 40,
      maxDelay: Duration.seconds(30),
      jitterStrategy: sfn.JitterType.FULL,
    });
    // Every step is safe to repeat. If this gives out too, the pool starts a new run.
    task.addRetry({
      errors: ['States.ALL'],
      interval: Duration.seconds(1),
      maxAttempts: 8,
      maxDelay: Duration.seconds(30),
      jitterStrategy: sfn.JitterType.FULL,
    });
    return task;
  }

  #end(end: Rest | Handover): sfn.State {
    const [name, comment] = END_TEXTS[end];
    return end === 'failed'
      ? new sfn.Fail(this, name, { comment, error: 'MachineFailed', causePath: '$.status' })
      : new sfn.Succeed(this, name, { comment });
  }
}

// An execution's input has no `waitSeconds`.
const MUST_WAIT = [sfn.Condition.isPresent('$.waitSeconds'), sfn.Condition.numberGreaterThan('$.waitSeconds', 0)];

function mapKeys<Key extends string, Value>(keys: readonly Key[], make: (key: Key) => Value): Record<Key, Value> {
  return Object.fromEntries(keys.map((key) => [key, make(key)])) as Record<Key, Value>;
}
