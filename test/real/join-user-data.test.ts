import { mkdir, mkdtemp, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterEach, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { renderUserData } from '../../shared/domain/user-data.ts';
import { bundleHash } from '../../shared/kubernetes/certificates.ts';
import { inertYaml } from '../../shared/kubernetes/join/script.ts';
import { installerFor, type JoinRequest, joinUserData } from '../../shared/kubernetes/join/user-data.ts';
import { HOSTILE_VALUE, JOIN_REQUEST, OWN_MULTIPART } from '../kubernetes/join-request.ts';
import { kubernetesTool, run } from './kubernetes-testbed.ts';

const CLOUD_INIT = join(tmpdir(), 'poolwright-cloud-init');
const IGNITION = join(tmpdir(), 'poolwright-ignition');

/** With Python's `email`, the parser that cloud-init uses, and cloud-init's names for unnamed parts. */
const SPLIT_PARTS = `
import email, json, sys
message = email.message_from_string(open(sys.argv[1], encoding="utf-8").read())
assert not any(part.defects for part in message.walk())
parts = [part for part in message.walk() if not part.is_multipart()]
print(json.dumps([
    {"type": part.get_content_type(), "name": part.get_filename("part-%03d" % number),
     "text": part.get_payload(decode=True).decode()} for number, part in enumerate(parts, 1)]))
`;

/** Lists the units in the file `units`. Unit 111 ends once it has been listed once. */
const SYSTEMCTL = `#!/bin/sh
[ "$1" = list-units ] || { echo "systemctl $*" >>log; exit; }
[ -e units ] || exit 0
if [ -e listed ] && grep -q 111 units; then sed -i /111/d units; echo '111 has ended' >>log; fi
touch listed
cat units
`;

let kubeadm: string;
let directory: string;

beforeAll(async () => {
  await run('bash', [fileURLToPath(new URL('../testbeds/cloud-init.sh', import.meta.url)), CLOUD_INIT]);
  await run('bash', [fileURLToPath(new URL('../testbeds/ignition.sh', import.meta.url)), IGNITION]);
  kubeadm = await kubernetesTool('kubeadm');
});
beforeEach(async () => {
  directory = await mkdtemp(join(tmpdir(), 'poolwright-user-data-'));
});
afterEach(() => rm(directory, { recursive: true, force: true }));

const render = (fields: Partial<JoinRequest> = {}) => joinUserData({ ...JOIN_REQUEST, ...fields });
const configurationOf = (fields: Partial<JoinRequest>): string =>
  inertYaml(installerFor({ ...JOIN_REQUEST, ...fields }).configuration);
const HOSTILE = { bootstrap: { type: 'kubeadm', kubeletArgs: { 'root-dir': HOSTILE_VALUE } } } as const;

async function saved(name: string, text: string): Promise<string> {
  await writeFile(join(directory, name), text, { mode: 0o700 });
  return join(directory, name);
}

async function checkSchema(cloudConfig: string): Promise<string> {
  const args = ['schema', '--config-file', await saved('cloud-config', cloudConfig)];
  const env = { PATH: process.env.PATH, PYTHONPATH: join(CLOUD_INIT, 'usr/lib/python3/dist-packages') };
  return (await run(join(CLOUD_INIT, 'usr/bin/cloud-init'), args, { env })).stdout;
}

async function runKubeadm(configuration: string, command: string, flag: string): Promise<string> {
  // With no socket named, kubeadm would try this machine's container runtimes.
  const local = configuration.replace('nodeRegistration:\n', `$&  criSocket: unix://${directory}/none.sock\n`);
  return (await run(kubeadm, ['config', command, flag, await saved('join.yaml', local)])).stdout;
}

async function partsOf(userData: string): Promise<{ type: string; name: string; text: string }[]> {
  return JSON.parse((await run('/usr/bin/python3', ['-c', SPLIT_PARTS, await saved('mime', userData)])).stdout);
}

/** Runs it with the test's folder as its root, and with stand-ins that only log: kubeadm in opt/bin, and systemctl. */
async function runScript(name: string, text: string): Promise<void> {
  await mkdir(join(directory, 'opt/bin'), { recursive: true });
  await saved('opt/bin/kubeadm', '#!/bin/sh\necho "kubeadm $*" >>log\n');
  await saved('systemctl', SYSTEMCTL);
  const script = await saved(name, text.replace(/\/(run|etc|var|opt)\b/g, '.$&'));
  await run(script, { cwd: directory, env: { PATH: `${directory}:/usr/bin:/bin` } });
}

describe('the join script', () => {
  const scriptOf = async (fields: Partial<JoinRequest> = {}) => (await partsOf(render(fields)))[0]?.text ?? '';
  const log = () => readFile(join(directory, 'log'), 'utf8');

  it.each(['k3s', 'rke2'] as const)('configures and starts the agent of %s', async (type) => {
    const fields = { bootstrap: { ...HOSTILE.bootstrap, type } };

    await runScript('join', await scriptOf(fields));

    const written = join(directory, `etc/rancher/${type}/config.yaml.d/zzz-poolwright.yaml`);
    expect(parse(await readFile(written, 'utf8'))['kubelet-arg+']).toEqual([`root-dir=${HOSTILE_VALUE}`]);
    expect((await stat(written)).mode & 0o777).toBe(0o600);
    expect(await log()).toBe(`systemctl enable ${type}-agent\nsystemctl restart --no-block ${type}-agent\n`);
  });

  it("waits for Flatcar's other scripts, but not for itself", async () => {
    await saved('units', 'coreos-cloudinit-111.service running\ncoreos-cloudinit-222.service running\n');

    await runScript('222', await scriptOf());

    expect(await log()).toMatch(/^111 has ended\nkubeadm join/);
  });

  it('does nothing on a later boot', async () => {
    await mkdir(join(directory, 'etc/kubernetes'), { recursive: true });
    await saved('etc/kubernetes/kubelet.conf', '');

    await runScript('join', await scriptOf());

    expect(await readdir(directory)).not.toContain('log');
  });
});

it('pins the root of a CA bundle for k3s, and the bytes of a lone certificate, as openssl hashes them', async () => {
  const shell = async (command: string) => (await run('sh', ['-ec', command], { cwd: directory })).stdout;
  const make = (name: string, issuer?: string) =>
    shell(`openssl req -x509 -newkey ed25519 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.crt \
      ${issuer ? `-CA ${issuer}.crt -CAkey ${issuer}.key` : ''}`);
  await make('root');
  await make('other');
  await make('middle', 'root');
  await make('server', 'middle');
  const hashOf = async (command: string) => (await shell(`${command} | sha256sum`)).slice(0, 64);

  const bundle = await shell('cat server.crt other.crt middle.crt root.crt');

  expect(bundleHash(bundle)).toBe(await hashOf('openssl x509 -in root.crt -outform der'));
  expect(bundleHash(await shell('cat root.crt'))).toBe(await hashOf('cat root.crt'));
});

describe('ignition-validate', () => {
  const validate = async (config: string) =>
    (await run(join(IGNITION, 'usr/bin/ignition-validate'), [await saved('config.ign', config)])).stdout;
  const withFile = (version: string, source: string) =>
    JSON.stringify({ ignition: { version }, storage: { files: [{ path: '/etc/own', contents: { source } }] } });

  it.each(['3.0.0', '3.3.0'])('accepts the join and a hostile secret in version %s', async (version) => {
    const values = { machine: 'm', pool: 'p', bootstrapToken: undefined, secrets: new Map([['a', HOSTILE_VALUE]]) };
    const userData = renderUserData(withFile(version, 'data:,<<SECRET:a>>'), values);

    expect(await validate(render({ ...HOSTILE, userData }))).toBe('');
  });

  it('would refuse that secret unescaped', async () => {
    await expect(validate(withFile('3.3.0', `data:,${HOSTILE_VALUE}`))).rejects.toThrow();
  });
});

describe('kubeadm config validate', () => {
  const validate = (configuration: string) => runKubeadm(configuration, 'validate', '--config');

  it.each<Partial<JoinRequest>>([
    {},
    {
      token: '123456.1234567890123456',
      settings: { labels: { on: 'no' }, taints: [{ key: '1e3', effect: 'NoExecute' }] },
    },
    {
      bootstrap: { type: 'kubeadm', kubeletArgs: { 'max-pods': '50' } },
      join: { ...JOIN_REQUEST.join, apiServerEndpoint: '[fd00::1]:6443' },
    },
  ])('accepts join configuration %#', async (fields) => {
    expect(await validate(configurationOf(fields))).toBe('ok\n');
  });

  it('would refuse a wrong one', async () => {
    await expect(validate(configurationOf({}).replace('taints:', 'stains:'))).rejects.toThrow('unknown field');
  });

  it('reads a hostile value back as one value', async () => {
    const rewritten = await runKubeadm(configurationOf(HOSTILE), 'migrate', '--old-config');
    expect(parse(rewritten).nodeRegistration.kubeletExtraArgs).toContainEqual({
      name: 'root-dir',
      // kubeadm gives U+0085 back as a space.
      value: HOSTILE_VALUE.replace('\u0085', ' '),
    });
  });
});

describe("beside the user's own data", () => {
  it('leaves a cloud-config whole and valid, and brings none to merge over it', async () => {
    const userData = `#cloud-config
write_files: [{ path: /etc/motd, permissions: '0644', content: "Grüße 😀" }]
runcmd: [[apt-get, install, kubeadm]]
`;

    const [own, ...others] = await partsOf(render({ userData }));

    expect(own).toMatchObject({ type: 'text/cloud-config', text: userData });
    expect(await checkSchema(own?.text ?? '')).toMatch(/^Valid cloud-config/);
    expect(others).toMatchObject([{ type: 'text/x-shellscript', name: expect.toSatisfy((name) => name > 'runcmd') }]);
  });

  it.each([
    ['a script', '#!/bin/sh\necho own >>log\nexit 0\n', 2],
    ['MIME multipart', OWN_MULTIPART, 3],
  ])('runs %s before the join, and writes the configuration as data', async (_, userData, partCount) => {
    const parts = await partsOf(render({ ...HOSTILE, userData }));
    const scripts = parts
      .filter(({ type }) => type === 'text/x-shellscript')
      .sort((a, b) => (a.name < b.name ? -1 : 1));

    for (const { name, text } of scripts) await runScript(name, text);

    expect(parts).toHaveLength(partCount);
    expect(await readFile(join(directory, 'log'), 'utf8')).toBe(
      'own\nkubeadm join --config ./run/poolwright-join.yaml\n',
    );
    const written = join(directory, 'run/poolwright-join.yaml');
    expect(await readFile(written, 'utf8')).toBe(configurationOf(HOSTILE));
    expect((await stat(written)).mode & 0o777).toBe(0o600);
    expect(await readdir(directory)).not.toContain('pwned');
  });
});
