import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFailed, onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';
import { outputOf, ROOT } from '../../infra/build/outputs.js';

// What the package's `bin` starts. It is chosen once, so that an edit during a run cannot mix two builds.
const COMMAND = join(outputOf('command'), 'main.js');

/** Only a failing test waits this long. It is short of the test's own limit, so that the failure names its cause. */
export const EVENTUALLY = { timeout: 200_000, interval: 250 };

/** One run of `poolwright`. */
export class Command {
  stdout = '';
  stderr = '';
  hasEnded = false;
  /** Null if a signal ended it. */
  readonly exitCode: Promise<number | null>;
  readonly #line: string;
  readonly #child: ChildProcessWithoutNullStreams;

  constructor(line: string, dataDir: string, stdin: string) {
    this.#line = line;
    const env = { AWS_EC2_METADATA_DISABLED: 'true', NO_COLOR: '1' };
    this.#child = spawn(process.execPath, [COMMAND, ...line.split(' '), '--data', dataDir], { cwd: ROOT, env });
    for (const stream of ['stdout', 'stderr'] as const) {
      this.#child[stream].setEncoding('utf8').on('data', (text) => {
        this[stream] += text;
      });
    }
    // A command that has already failed reads no input, and its exit code says so.
    this.#child.stdin.on('error', () => undefined).end(stdin);
    this.exitCode = once(this.#child, 'close').then(([code]) => {
      this.hasEnded = true;
      return code;
    });
  }

  get transcript(): string {
    return `$ poolwright ${this.#line}\n${this.stdout}${this.stderr}`;
  }

  /** Gives what it printed, once it has ended well. */
  async succeeds(): Promise<string> {
    const code = await this.exitCode;
    if (code !== 0) throw new Error(`exit code ${code} from ${this.transcript}`);
    return this.stdout;
  }

  /** Gives the first line that matches, as soon as it is printed. */
  async prints(pattern: RegExp): Promise<string> {
    const look = () => {
      const lines = [this.stdout, this.stderr].flatMap((text) => text.split('\n').slice(0, -1));
      const line = lines.find((it) => pattern.test(it));
      if (!line && this.hasEnded) throw new Error(`nothing matches ${pattern} in ${this.transcript}`);
      return line;
    };
    return vi.waitUntil(look, { ...EVENTUALLY, interval: 50 });
  }

  send(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  async kill(signal: NodeJS.Signals): Promise<void> {
    this.send(signal);
    await this.exitCode;
  }
}

/** A data folder and the commands that a user runs on it, from the project's root. */
export class Installation {
  readonly #dataDir = mkdtempSync(join(tmpdir(), 'poolwright-data-'));
  readonly #commands: Command[] = [];

  /** It ends with the current test. */
  static forTest(): Installation {
    const installation = new Installation();
    installation.showOnFailure();
    onTestFinished(() => installation.remove(), EVENTUALLY.timeout);
    return installation;
  }

  /** If the current test fails, prints every command so far with its output. */
  showOnFailure(): void {
    onTestFailed(() => console.log(this.#commands.map(({ transcript }) => transcript).join('')));
  }

  async remove(): Promise<void> {
    await Promise.all(this.#commands.map((command) => command.kill('SIGKILL')));
    rmSync(this.#dataDir, { recursive: true, force: true });
  }

  /** Gives a way back to the table's files as they are now. Like a VM's snapshot, it leaves the folder where it is. */
  snapshot(): () => void {
    const paths = ['table.sqlite', 'table.sqlite-wal', 'last-commit'].map((name) => join(this.#dataDir, name));
    const contents = paths.filter(existsSync).map((path) => [path, readFileSync(path)] as const);
    return () => {
      for (const path of paths) rmSync(path, { force: true });
      for (const [path, bytes] of contents) writeFileSync(path, bytes);
    };
  }

  start(line: string, stdin = ''): Command {
    const command = new Command(line, this.#dataDir, stdin);
    this.#commands.push(command);
    return command;
  }

  run(line: string, stdin?: string): Promise<string> {
    return this.start(line, stdin).succeeds();
  }

  /** Stores credentials by name, and starts `serve`. */
  async serve(credentials: Record<string, string>, sweepEvery = '60s'): Promise<Command> {
    const stored = Object.entries(credentials);
    await Promise.all(stored.map(([name, text]) => this.run(`credentials set ${name} --file -`, text)));
    const server = this.start(`serve --sweep-every ${sweepEvery}`);
    await server.prints(/serving on http/);
    return server;
  }

  /** Starts `apply --wait`. */
  apply(pool: object): Command {
    return this.start('apply -f - --wait', stringify(pool));
  }
}
