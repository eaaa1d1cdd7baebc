import { inspect } from 'node:util';
import { describe, expect, it } from 'vitest';
import { InputError } from '../../shared/domain/errors.ts';
import { provider } from '../../shared/providers/cloudstack/provider.ts';
import { ORIGIN } from '../conformance/simulated-view.ts';
import { startCloudStack } from './cloudstack-world.ts';

const URL = 'https://cloud.test/client/api';
const SECRET = 'hunter2-_Secret';
const EXPECTED = { url: URL, apiKey: 'Key-1', secretKey: SECRET, verifyTls: true };

const CLOUDMONKEY = `prompt       = 🐵
asyncblock   = true
verifycert   = true
profile      = prod.eu

[localcloud]
url       = http://localhost:8080/client/api
username  = admin
password  = password
domain    = /
apikey    =
secretkey =

[prod.eu]
url       = ${URL}
username  =
password  =
domain    = /
apikey    = Key-1
secretkey = ${SECRET}
`;
const CS = `[cloudstack]\nendpoint = ${URL}\nkey = Key-1\nsecret = ${SECRET}\n`;
const KUBERNETES = `[Global]\napi-url = ${URL}\napi-key = Key-1\nsecret-key = ${SECRET}\n`;
const TWO_REGIONS = `[north]\nendpoint = https://north.test/api\nkey = k\nsecret = s\n${CS.replace('cloudstack', 'south')}`;

function parse(text: string, fields?: object) {
  const template = { zone: 'z', image: 'i', offering: 'o', network: 'n', ...fields };
  return provider.parseCredentials(text, fields && provider.templateSchema.parse(template));
}

describe('CloudStack credentials', () => {
  it.each([
    ['JSON', JSON.stringify({ url: `${URL}/`, apiKey: 'Key-1', secretKey: SECRET }, null, 2)],
    ['YAML', `url: ${URL}\napiKey: Key-1\nsecretKey: ${SECRET}`],
    ["CloudMonkey's file, at its current profile", CLOUDMONKEY],
    [
      "the older CloudMonkey's file",
      `[core]\nprofile = b\n[ui]\nprompt = >\n[a]\nurl = x\n[b]\nurl = ${URL}\napikey = Key-1\nsecretkey = ${SECRET}`,
    ],
    ["cs's file", CS],
    ["cs's file with more regions", `[other]\nendpoint = https://other.test\nkey = k\nsecret = s\n${CS}`],
    ["cs's file with colons and defaults", `[DEFAULT]\nendpoint: ${URL}\n[eu]\nKey: Key-1\nSecret : ${SECRET}\n`],
    ["the Kubernetes provider's file", KUBERNETES],
    [
      'a file with quotes and comments',
      `# cluster\n[global] ; ours\n\tapi-url = "${URL}" ; EU\n\tapi-key = Key-1 # new\n\tsecret-key = "${SECRET}"`,
    ],
    ['a file saved on Windows', `\uFEFF${KUBERNETES.replaceAll('\n', '\r\n')}`],
    ['settings without a section', `url=${URL}\napikey=Key-1\nsecretkey=${SECRET}`],
  ])('are read from %s', (_, text) => {
    expect(parse(text, {})).toEqual(EXPECTED);
  });

  it('come from the section that the template names', () => {
    expect(parse(TWO_REGIONS, { profile: 'south' })).toEqual(EXPECTED);
    expect(parse(TWO_REGIONS, { profile: 'north' })).toMatchObject({ url: 'https://north.test/api' });
  });

  it('can be checked before any template has chosen a section', () => {
    expect(parse(TWO_REGIONS)).toMatchObject({ apiKey: 'k' });
  });

  it.each([
    CLOUDMONKEY.replace('verifycert   = true', 'verifycert = false'),
    `${CS}dangerous_no_tls_verify = 1`,
    `${KUBERNETES}ssl-no-verify = true`,
  ])('skip the check of the certificate where the file does (%#)', (text) => {
    expect(parse(text)).toMatchObject({ verifyTls: false });
  });

  it('take a project, a call budget and plain http from an INI file', () => {
    const text = `${KUBERNETES.replace('https', 'http')}project-id = p1\ncalls-per-second = 5\nallow-http = yes`;

    expect(parse(text)).toMatchObject({ projectId: 'p1', callsPerSecond: 5, url: URL.replace('https', 'http') });
  });

  it('are not harmed by a section with the name of a built-in', () => {
    expect(parse(`[constructor]\nkeys = 1\n[__proto__]\npolluted = 1\n${CS}`)).toEqual(EXPECTED);
    expect(Object.keys({ a: 1 })).toEqual(['a']);
    expect({}).not.toHaveProperty('polluted');
  });

  it.each<[string, string, object?]>([
    ['secretKey: is required', JSON.stringify({ url: URL, apiKey: 'k' })],
    [
      'secretkey: unknown field. Did you mean "secretKey"?',
      JSON.stringify({ url: URL, apiKey: 'k', secretkey: SECRET }),
    ],
    ['line 3: ', `{\n"secretKey": "${SECRET}"\n"url": "x"}`],
    ['line 4: expected "name = value"', KUBERNETES.replace('secret-key = ', 'secret-key ')],
    ['line 1: expected "name = value"', KUBERNETES.replace('[Global]', '[Global')],
    ['line 3: [Global] api-key: is required', KUBERNETES.replace('Key-1', '')],
    ['line 4: [cloudstack] secret: must be one word', CS.replace(SECRET, `${SECRET} ${SECRET}`)],
    ['line 2: [cloudstack] endpoint: plain http://', CS.replace('https', 'http')],
    ['line 5: [cloudstack] verify: a path cannot be read', `${CS}verify = /etc/ssl/ca.pem`],
    ['line 5: [cloudstack] cert: client certificates are not supported', `${CS}cert = me.pem`],
    ['line 5: [Global] ssl-no-verify: must be true or false', `${KUBERNETES}ssl-no-verify = perhaps`],
    ['line 11: [localcloud] apikey: is required; a password is not used', CLOUDMONKEY, { profile: 'localcloud' }],
    ['profile: the credentials have no section [gone]', CLOUDMONKEY.replace('= prod.eu', '= gone')],
    [
      'template.profile: the credentials have no section [suoth]. Did you mean "south"?',
      TWO_REGIONS,
      { profile: 'suoth' },
    ],
    ['template.profile: is required to choose among north, south', TWO_REGIONS, {}],
    ['template.profile: the credentials have no sections', JSON.stringify(EXPECTED), { profile: 'a' }],
    ['no section has a url', `[default]\naws_secret_access_key = ${SECRET}`],
  ])('are refused with "%s", and no secret', async (message, text, fields) => {
    const error = await Promise.resolve()
      .then(() => parse(text, fields))
      .catch((thrown) => thrown);

    expect(error).toBeInstanceOf(InputError);
    expect(error.message.slice(0, message.length)).toBe(message);
    expect(inspect(error)).not.toContain(SECRET);
  });

  it('hand a private CA and the choice about verification to the transport', async () => {
    const { cloud, view, operator } = await startCloudStack();
    const caCertificate = '-----BEGIN CERTIFICATE-----\nAA\n-----END CERTIFICATE-----';
    const seen: unknown[] = [];
    operator.transport = (request) => view.transport(request).finally(() => seen.push(request.tls));

    for (const extra of [{ caCertificate }, { verifyTls: false }]) {
      operator.credentials = JSON.stringify({ ...JSON.parse(cloud.credentials(ORIGIN)), ...extra });
      await operator.driver.list({ installation: 'i', poolId: 'p', template: {}, resolved: { owner: {} } }, 'vm');
    }

    expect(seen[0]).toEqual({ ca: caCertificate, rejectUnauthorized: true });
    expect(seen.at(-1)).toEqual({ rejectUnauthorized: false });
  });

  it("keep two sections' accounts apart in one memory", async () => {
    const { cloud, view, operator } = await startCloudStack();
    const section = (user: 'main' | 'elsewhere') => {
      const { url, apiKey, secretKey } = JSON.parse(cloud.credentials(ORIGIN, { user }));
      return `[${user}]\nendpoint = ${url}\nkey = ${apiKey}\nsecret = ${secretKey}\n`;
    };
    const accountOf = (profile: string) =>
      provider
        .connect(parse(section('main') + section('elsewhere'), { profile }), { ...view, memory: operator.memory })
        .account();

    expect(await accountOf('main')).not.toBe(await accountOf('elsewhere'));
  });
});
