// Plain JavaScript, since it runs before anything is built.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

// Bundled into `.build/<output>/`, this module is as far below the root as it is here.
export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const BUILD_FOLDER = join(ROOT, '.build');
export const MANIFEST = join(BUILD_FOLDER, 'outputs.json');

const BUILDER = join(ROOT, 'infra', 'build', 'main.ts');
const SOURCE_FOLDERS = ['cli', 'functions', 'infra', 'local', 'shared', 'statemachines'];
const SOURCE_FILES = ['package.json', 'package-lock.json', 'tsconfig.json'];

export function outputOf(target) {
  if (!isCheckout()) return join(BUILD_FOLDER, packagedOutputs()[target]);
  const folder = join(BUILD_FOLDER, outputName(target));
  return existsSync(folder) ? folder : build(target);
}

export function outputName(target) {
  const hash = createHash('sha256');
  for (const path of sourcePaths()) hash.update(`${relative(ROOT, path)}\0`).update(readFileSync(path));
  return `${target}-${hash.digest('hex').slice(0, 12)}`;
}

/** For the construct, which is imported statically and so cannot be rebuilt on the way. */
export function refuseStale(library) {
  if (isCheckout() && library !== outputName('library')) {
    throw new Error(`Poolwright's source has changed since it was built. Run "npm run build" in ${ROOT}`);
  }
}

function isCheckout() {
  return existsSync(BUILDER);
}

function packagedOutputs() {
  if (!existsSync(MANIFEST)) {
    throw new Error('this package was made without its build. Install it again, and let its prepare script run.');
  }
  return JSON.parse(readFileSync(MANIFEST, 'utf8'));
}

function sourcePaths() {
  const inFolders = SOURCE_FOLDERS.flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile() && !entry.name.startsWith('.'))
      .map((entry) => join(entry.parentPath, entry.name)),
  );
  return [...SOURCE_FILES.map((file) => join(ROOT, file)).filter(existsSync), ...inFolders.sort()];
}

function build(target) {
  process.stderr.write(`Building Poolwright's ${target} from source...\n`);
  const { status, stdout } = spawnSync(process.execPath, ['--import', 'tsx', BUILDER, target], {
    cwd: ROOT,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  if (status !== 0)
    throw new Error(`the build failed, as shown above. If a package is missing, run "npm ci" in ${ROOT}`);
  return join(BUILD_FOLDER, stdout.trim());
}
