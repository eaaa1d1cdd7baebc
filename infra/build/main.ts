import { join } from 'node:path';
import * as z from 'zod';
import { BUILD_FOLDER, MANIFEST } from './outputs.js';
import { publishFile, publishOutput } from './publish.ts';
import { BUILDERS, EXPORTS, exportingModule } from './targets.ts';

const target = z.enum(['command', 'functions', 'library']).optional().parse(process.argv[2]);
try {
  if (target) console.log(await publishOutput(target, BUILDERS[target]));
  else await buildPackage();
} catch (error) {
  const isShownByEsbuild = error instanceof Error && 'errors' in error;
  if (!isShownByEsbuild) console.error(error);
  // Not thrown, so that the other targets still clear their drafts away.
  process.exitCode = 1;
}

async function buildPackage(): Promise<void> {
  const [command, functions, library] = await Promise.all([
    publishOutput('command', BUILDERS.command),
    publishOutput('functions', BUILDERS.functions),
    publishOutput('library', BUILDERS.library),
  ]);
  const outputs = { command, functions, library };

  for (const [name, source] of Object.entries(EXPORTS)) {
    await publishFile(join(BUILD_FOLDER, `${name}.js`), exportingModule(library, name));
    const types = `./${library}/types/${source.replace(/\.ts$/, '.js')}`;
    await publishFile(join(BUILD_FOLDER, `${name}.d.ts`), `export * from '${types}';\n`);
  }
  // Keeps the outputs of earlier source out of the tarball.
  const packed = Object.values(outputs).map((output) => `!/${output}/\n`);
  await publishFile(join(BUILD_FOLDER, '.npmignore'), ['/*/\n', '/.*\n', ...packed].join(''));
  await publishFile(MANIFEST, JSON.stringify(outputs));
}
