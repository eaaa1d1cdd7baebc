import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, it, onTestFinished } from 'vitest';
import { outputOf, ROOT } from '../../infra/build/outputs.js';
import { exportingModule } from '../../infra/build/targets.ts';
import { listen } from '../../local/simulators/connect.ts';
import { AwsFront, KEYS, REGION } from '../cli/aws-front.ts';
import { poolWith } from '../cli/replies.ts';

const LAMBDA = `import { PoolwrightClient, sigV4 } from 'poolwright/client';
const [url, region, accessKeyId, secretAccessKey, sessionToken] = process.argv.slice(2);
new PoolwrightClient({ url, authorization: sigV4({ region, credentials: { accessKeyId, secretAccessKey, sessionToken } }) })
  .call('scalePool', { params: { pool: 'workers' }, body: { replicas: 7 } })
  .then(({ name }) => console.log(name));
`;

// The CDK's NodejsFunction bundles with esbuild, to CommonJS unless it is told otherwise.
it.each([
  ['cjs', 'index.cjs'],
  ['esm', 'index.mjs'],
] as const)(
  "scales a pool from a Lambda's %s bundle",
  async (format, file) => {
    const folder = mkdtempSync(join(tmpdir(), 'poolwright-client-'));
    const aws = new AwsFront();
    const server = await listen(aws);
    onTestFinished(() => server.close().then(() => rmSync(folder, { recursive: true })));
    aws.replies.set('PUT /v1/pools/workers/scale', poolWith());
    writeFileSync(join(folder, 'lambda.js'), LAMBDA);
    // What `npm run build` would publish now. The file in `.build/` may be of an earlier source.
    const contents = exportingModule(outputOf('library').replace(/^.*[\\/]/, ''), 'client');

    await build({
      entryPoints: [join(folder, 'lambda.js')],
      outfile: join(folder, file),
      bundle: true,
      platform: 'node',
      format,
      logLevel: 'error',
      plugins: [
        {
          name: 'poolwright',
          setup(bundler) {
            bundler.onResolve({ filter: /^poolwright\/client$/ }, ({ path }) => ({ path, namespace: 'export' }));
            bundler.onLoad({ filter: /./, namespace: 'export' }, () => ({
              contents,
              resolveDir: join(ROOT, '.build'),
            }));
          },
        },
      ],
    });
    const args = [file, server.url, REGION, KEYS.id, KEYS.secret, KEYS.session];
    const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: folder });

    expect(stdout).toBe('workers\n');
    expect(aws.apiRequests).toMatchObject([{ body: '{"replicas":7}' }]);
  },
  300_000,
);
