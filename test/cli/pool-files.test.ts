import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { loadProvider, PROVIDER_NAMES } from '../../shared/providers/registry.ts';
import { SAVINGS, shellForTest } from './shell.ts';

const POOL = `name: workers
replicas: 3
credentials: lab
template:
  provider: openstack
  flavor: small
  image: blank
  network: nodes
  userData: |
    #!/bin/sh
    echo <<MACHINE_NAME>>
`;

const validate = (stdin: string | Uint8Array) => shellForTest().run('validate - --json', { stdin });

describe('init', () => {
  it.each(PROVIDER_NAMES)('writes a valid file for %s that explains every field of its template', async (cloud) => {
    const shell = shellForTest();
    await shell.output(`init ${cloud}`);

    expect(await shell.json('validate pool.yaml')).toMatchObject({ name: 'workers', template: { provider: cloud } });
    const text = await readFile(join(shell.cwd, 'pool.yaml'), 'utf8');
    for (const field of Object.keys((await loadProvider(cloud)).templateSchema.shape)) {
      expect(text).toMatch(new RegExp(`^  # \\S.*\\n  #?${field}:`, 'm'));
    }
  });

  it('shows optional fields so that removing the "#" sets them', async () => {
    const text = await shellForTest().output('init openstack --file - --name edge');

    const { stdout } = await validate(text.replace('#timeouts:', 'timeouts:').replace(/#drain: .*/, 'drain: never'));

    expect(JSON.parse(stdout)).toMatchObject({ name: 'edge', timeouts: { drain: 'never' } });
  });

  it('never overwrites a file', async () => {
    const shell = shellForTest();
    await shell.write('pool.yaml', 'mine');

    expect(await shell.run('init anexia')).toMatchObject({ code: 2, stderr: expect.stringContaining('exists') });
    expect(await readFile(join(shell.cwd, 'pool.yaml'), 'utf8')).toBe('mine');
  });
});

describe('validate', () => {
  const SAME = {
    ...Object.fromEntries(Object.entries(SAVINGS).map(([name, save]) => [name, save(POOL)])),
    'a quoted number': POOL.replace('3', '"3"'),
    'a whole number with a point': POOL.replace('3', '3.0'),
    'another letter case in the provider': POOL.replace('openstack', 'OpenStack'),
    'comments and document markers': `# ours\n---\n${POOL}...\n---\n`,
    'a merged anchor': POOL.replace('  flavor: small\n', '  <<: &size { flavor: small }\n'),
  };

  it.each(Object.entries(SAME))('reads a file with %s as it does a clean one', async (_, content) => {
    const { code, stdout } = await validate(content);

    expect({ code, stdout }).toEqual({ code: 0, stdout: (await validate(POOL)).stdout });
    expect(JSON.parse(stdout).template.userData).toBe('#!/bin/sh\necho <<MACHINE_NAME>>\n');
  });

  it.each([
    [POOL.replace('flavor', 'flavour'), 'pool.yaml:6: template.flavour: unknown field. Did you mean "flavor"?'],
    [POOL.replace('template', 'templat'), 'pool.yaml:4: templat: unknown field. Did you mean "template"?'],
    [POOL.replace('  image', '\timage'), 'pool.yaml:7: a tab is used for indentation'],
    [POOL.replace('3', 'three'), 'pool.yaml:2: replicas: must be a whole number'],
    [POOL.replace('  image: blank\n', ''), 'pool.yaml:4: template.image: is required'],
    [`${POOL}node:\n  labels:\n    a: b\n    x.io/y: no good\n`, 'pool.yaml:15: node.labels["x.io/y"]: must be'],
    [`${POOL}---\n${POOL.replace('3', '-1')}`, 'pool.yaml:14: replicas'],
    [`${POOL}---\n${POOL}`, 'pool.yaml:13: name: "workers" is already the pool at pool.yaml:1'],
    [POOL.replace('image: ', 'image:\u00A0'), 'pool.yaml:7: a colon and an ordinary space must follow the key'],
    [`\`\`\`yaml\n${POOL}\`\`\`\n`, 'pool.yaml:1: text that starts with a backtick'],
    ['```json\n{\n"name": "workers"\n}\n```\n', 'a code fence must go'],
    [POOL.replace('3', '1.000'), 'pool.yaml:2: replicas: must be a whole number'],
    [Buffer.from(POOL, 'utf16le'), 'pool.yaml:1: this is neither UTF-8 nor UTF-16 with a byte order mark'],
    [POOL.replace(' lab', ''), 'pool.yaml:3: credentials: must be text, and has no value'],
    ['# nothing yet\n', 'pool.yaml: there is no pool in it'],
    [Buffer.from(POOL.replace('lab', 'läb'), 'latin1'), 'pool.yaml:3: this is neither UTF-8 nor UTF-16'],
  ])('names the file, line and cause of mistake %#', async (content, message) => {
    const shell = shellForTest();
    await shell.write('pool.yaml', content);

    const result = await shell.run('validate -f pool.yaml');

    expect(result).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  });
});

describe('the command line', () => {
  it.each([
    ['sacle', 'Did you mean scale?'],
    ['scale workers many', 'must be a whole number from 0 to 5000'],
    ['scale Workers 3', 'lower-case letters'],
    ['scale workers 3 --timeout 30', 'must be a duration with a unit'],
    ['init anexa', 'Did you mean "anexia"?'],
    ['apply -f missing.yaml', 'missing.yaml: there is no such file'],
    ['pause', 'name a pool, or give --all'],
    ['pause workers --all', 'name a pool, or give --all'],
    ['delete workers --shrink --yes', '--shrink removes one machine'],
    ['delete workers workers-abc123-1 --keep-vms', '--keep-vms is for a whole pool'],
    [['delete', 'workers', '', '--yes'], "a machine's whole name"],
    [['get', '--stack', ''], 'must not be empty'],
    ['get --data here --stack Poolwright', 'give only one of'],
    ['serve --stack Poolwright', 'serve runs on this machine'],
  ])('refuses "%s" with exit code 2', async (line, message) => {
    expect(await shellForTest().run(line)).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  });

  it('looks for a server where the option says, else where the environment does, else in .poolwright', async () => {
    const shell = shellForTest();
    const env = { POOLWRIGHT_DATA: 'from-env' };
    const missingIn = (folder: string) => ({ code: 1, stderr: expect.stringContaining(`${join(shell.cwd, folder)};`) });

    expect(await shell.run('get')).toMatchObject(missingIn('.poolwright'));
    expect(await shell.run('get', { env })).toMatchObject(missingIn('from-env'));
    expect(await shell.run('--data given get', { env: { POOLWRIGHT_STACK: 'x' } })).toMatchObject(missingIn('given'));
  });
});
