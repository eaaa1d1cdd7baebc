import { Command, InvalidArgumentError, Option } from 'commander';
import type { ProviderName } from '../../shared/providers/registry.ts';
import { crashAt, crashPointsOf } from './crash-points.ts';
import { loadMutant } from './mutant.ts';
import { MUTATIONS } from './mutations.ts';
import { Violation } from './referee/invariants.ts';
import { providerOf, runSeed } from './seeds.ts';
import { STORIES, type StoryName } from './stories.ts';
import { Tally } from './tally.ts';
import { traceOf } from './trace.ts';
import { PROVIDERS, type Trial } from './trial.ts';
import { verdictOf } from './verdict.ts';

interface Options {
  readonly seeds: number;
  readonly from: number;
  readonly trace?: true;
  readonly clockSteps?: true;
  readonly crashPoints?: true;
  readonly provider?: ProviderName;
  readonly mutation?: string[];
  readonly story?: StoryName;
}

const PROGRESS_EVERY = 100;

const options = new Command('npm run chaos --')
  .description('Runs the real code through faults in virtual time, and judges it by the ledgers of the simulators.')
  .option('--seeds <count>', 'how many seeds to run', wholeNumber, 100)
  .option('--from <seed>', 'the first seed', wholeNumber, 1)
  .option('--trace', "print each seed's faults, logs and changes to the ledgers")
  .option('--clock-steps', "also step Poolwright's clock by minutes or an hour, either way")
  .option('--crash-points', 'instead of seeds, die before and after every call for one machine')
  .addOption(new Option('--provider <name>', 'crash points of one cloud only').choices(PROVIDERS))
  .addOption(
    new Option(
      '--mutation <names...>',
      'take these guards out, and find the stories and the first seed that notice',
    ).choices(Object.keys(MUTATIONS)),
  )
  .addOption(new Option('--story <name>', 'instead of seeds, play one story').choices(Object.keys(STORIES)))
  .parse()
  .opts<Options>();

let failures = 0;
if (options.crashPoints) await runCrashPoints();
else if (options.mutation || options.story) await findCatchers(options.mutation ?? []);
else await runSeeds();
const { user, system } = process.cpuUsage();
console.log(`${failures} failed. ${Math.round((user + system) / 1e6)} s of CPU.`);
process.exitCode = failures > 0 ? 1 : 0;

async function runSeeds(): Promise<void> {
  const tally = new Tally();
  const totals = { calls: 0, vms: 0, retired: 0 };
  for (let count = 1; count <= options.seeds; count++) {
    const seed = options.from + count - 1;
    let trace: (() => string) | undefined;
    const prepare = (trial: Trial) => {
      if (options.trace) trace = traceOf(trial);
    };
    await attempt(
      `Seed ${seed} (${providerOf(seed)}; replay with --seeds 1 --from ${seed}${options.clockSteps ? ' --clock-steps' : ''} --trace)`,
      async () => {
        const { world, referee } = await runSeed(seed, tally, { prepare, clockSteps: options.clockSteps }).finally(
          () => trace && console.log(trace()),
        );
        totals.calls += world.calls.length;
        totals.vms += world.cloud.ledger.vmsEverCreated.filter(({ planted }) => !planted).length;
        totals.retired += [...referee.machines.values()].filter(({ shown }) => shown.now.isRetired).length;
      },
    );
    if (count % PROGRESS_EVERY === 0) console.log(`${count} seeds, ${failures} failed`);
  }
  for (const [kind, count] of tally.counts) console.log(`${String(count).padStart(8)}  ${kind}`);
  console.log(`${options.seeds} seeds: ${totals.calls} calls, ${totals.vms} VMs, ${totals.retired} retired names.`);
}

async function runCrashPoints(): Promise<void> {
  for (const provider of options.provider ? [options.provider] : PROVIDERS) {
    const points = await crashPointsOf(provider);
    for (const point of points) {
      const title = `${provider}, ${point.journey}, dying ${point.die} call ${point.index} (${point.label})`;
      await attempt(title, () => crashAt(point));
    }
    console.log(`${provider}: ${points.length / 2} calls, ${points.length} crash points, ${failures} failed so far`);
  }
}

/** Tries every story, and then seeds until one catches the mutant. It fails if nothing does. */
async function findCatchers(names: readonly string[]): Promise<void> {
  const product = await loadMutant(names.flatMap((name) => MUTATIONS[name]?.edits ?? []));
  const catches = async (candidate: StoryName | number) => {
    let trace: (() => string) | undefined;
    const prepare = (trial: Trial) => {
      if (options.trace) trace = traceOf(trial);
    };
    const verdict = await verdictOf(candidate, { product, prepare }).catch((error: Error) => error);
    if (trace) console.log(trace());
    if (verdict)
      console.log(
        `${JSON.stringify(candidate)}: ${verdict instanceof Violation ? '' : 'no verdict, but '}${verdict.message}`,
      );
    return verdict instanceof Violation;
  };

  let isCaught = false;
  for (const story of options.story ? [options.story] : (Object.keys(STORIES) as StoryName[])) {
    if (await catches(story)) isCaught = true;
  }
  for (let seed = options.from; !options.story && seed < options.from + options.seeds; seed++) {
    if (!(await catches(seed))) continue;
    isCaught = true;
    break;
  }
  // A story with no mutation must pass.
  if (isCaught !== names.length > 0) failures++;
}

async function attempt(title: string, run: () => Promise<void>): Promise<void> {
  try {
    await run();
  } catch (error) {
    failures++;
    console.log(`${title}:`, error instanceof Violation ? error.message : error);
  }
}

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}
