import { type RunOptions, StateMachine, type StateMachineDefinition } from 'aws-local-stepfunctions';
import { type Step, stepSchema } from '../../shared/domain/steps.ts';
import type { Definition } from '../definition.ts';

type EngineRun = ReturnType<StateMachine['run']>;
type Json = Parameters<StateMachine['run']>[0];

export type EngineEvent = EngineRun['eventLogs'] extends AsyncGenerator<infer Event> ? Event : never;
export type InvokeStep = (step: Step, payload: unknown) => Promise<unknown>;

export interface Position {
  readonly state: string;
  readonly input: unknown;
}

export interface Run {
  readonly events: AsyncIterable<EngineEvent>;
  abort(): void;
}

// The engine's one use of Node 22.
if (!('withResolvers' in Promise)) Object.assign(Promise, { withResolvers });

/** Runs the definition on aws-local-stepfunctions, with every Task bound, since an unbound one would call AWS. */
export class Engine {
  readonly startAt: string;
  readonly #definition: Definition;
  readonly #tasks: readonly (readonly [state: string, step: Step])[];
  readonly #invoke: InvokeStep;

  constructor(definition: Definition, invoke: InvokeStep) {
    this.startAt = definition.StartAt;
    this.#definition = definition;
    this.#invoke = invoke;
    this.#tasks = Object.entries(definition.States)
      .filter(([, { Type }]) => Type === 'Task')
      .map(([state, { Resource }]) => [state, stepSchema.parse(Resource?.split(':').at(-1))]);
  }

  run(name: string, { state, input }: Position): Run {
    let isAborted = false;
    const bind = (step: Step) => async (payload: Json) => {
      // Aborting only cuts a back-off short, after which the engine would make every remaining attempt at once.
      if (isAborted) throw Object.assign(new Error('aborted'), { isRetryable: false, isCatchable: false });
      return (await this.#invoke(step, payload)) as Json;
    };
    const options: RunOptions = {
      context: { Execution: { Name: name } },
      overrides: {
        taskResourceLocalHandlers: Object.fromEntries(this.#tasks.map(([task, step]) => [task, bind(step)])),
      },
    };

    // Validating takes a tenth of a second, so the tests do it instead.
    const definition = { ...this.#definition, StartAt: state } as StateMachineDefinition;
    const run = new StateMachine(definition, { validationOptions: { noValidate: true } }).run(input as Json, options);
    // The events tell how it ended.
    run.result.catch(() => {});
    return {
      events: run.eventLogs,
      abort() {
        isAborted = true;
        run.abort();
      },
    };
  }
}

/**
 * For a runtime in which a step may wait for its turn. A Task's timeout would count that wait, and queue the step a
 * second time. The function's own timeout still holds, from its start.
 */
export function withoutTaskTimeouts(definition: Definition): Definition {
  // The longest that a timer can wait. Left out, it would be the engine's default of a minute.
  const TimeoutSeconds = Math.floor((2 ** 31 - 1) / 1000);
  const states = Object.entries(definition.States);
  const changed = states.map(([name, state]) => [name, state.Type === 'Task' ? { ...state, TimeoutSeconds } : state]);
  return { ...definition, States: Object.fromEntries(changed) };
}

function withResolvers(): object {
  const resolvers = {};
  const promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }));
  return { promise, ...resolvers };
}
