import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import type { LaunchTemplateData } from '../../local/simulators/ec2/catalog.ts';
import { Simulator } from '../../local/simulators/ec2/simulator.ts';
import { TemplateError } from '../../shared/domain/errors.ts';
import { parseInput } from '../../shared/domain/input.ts';
import { provider } from '../../shared/providers/ec2/provider.ts';
import { failureOf, INSTALLATION, POOL_ID } from '../conformance/operator.ts';
import { startEc2 } from './ec2-setup.ts';

const NODES_GROUP = 'sg-0a1b2c3d4e5f60001';
const SSH_GROUP = 'sg-0a1b2c3d4e5f60002';

/** Launches a machine, from a launch template with `data` if that is given. */
async function launch(fields: object, data?: LaunchTemplateData) {
  const world = await startEc2();
  if (data) world.cloud.catalog.launchTemplates.push({ id: 'lt-0b', name: 'own', defaultVersion: 1, versions: [data] });
  const machine = await world.operator.launch(await world.machineWith({ launchTemplate: data && 'own', ...fields }));
  const instance =
    world.cloud.vmById(world.cloud.ledger.vms[0]?.id ?? '') ?? expect.unreachable('nothing was launched');
  return { ...world, machine, instance };
}

describe('a launch', () => {
  it('requires IMDSv2, and carries the profile, key, groups and tags', async () => {
    const { instance } = await launch({
      keyPair: 'key-0a1b2c3d4e5f60001',
      securityGroups: ['nodes', SSH_GROUP],
      instanceProfile: 'arn:aws:iam::111122223333:instance-profile/nodes',
      metadataHopLimit: 2,
      tags: { 'kubernetes.io/cluster/main': 'owned', note: 'a<b & c' },
    });

    const tags = {
      Name: `${POOL_ID}-1`,
      'poolwright:installation': INSTALLATION,
      'poolwright:pool': POOL_ID,
      'poolwright:machine': `${POOL_ID}-1`,
      'kubernetes.io/cluster/main': 'owned',
      note: 'a<b & c',
    };
    expect(instance.plan).toMatchObject({
      httpTokens: 'required',
      hopLimit: 2,
      keyName: 'admin',
      instanceProfile: 'nodes',
      spotType: undefined,
      interfaces: [{ groupIds: [NODES_GROUP, SSH_GROUP] }],
      tags: { instance: tags, volume: tags, 'network-interface': tags },
    });
  });

  it("sizes the image's own root device, and deletes every volume with the instance", async () => {
    const { operator, machine, instance } = await launch({
      image: 'node-v2',
      dataVolumes: [{ device: '/dev/sdf', sizeGb: 100, type: 'st1', kmsKey: 'alias/nodes' }],
    });

    expect(instance.volumes).toMatchObject([
      { device: '/dev/sda1', sizeGb: 40, type: 'gp3' },
      { device: '/dev/sdf', sizeGb: 100, type: 'st1', encrypted: true },
    ]);
    await operator.removeAll(machine);
  });

  it('deletes a root volume that the template does not mention and the image would keep', async () => {
    const { operator, machine, instance } = await launch({ rootVolume: undefined });

    expect(instance.volumes).toMatchObject([{ sizeGb: 8 }]);
    await operator.removeAll(machine);
  });

  it('asks for spot capacity once, so that nothing relaunches a deleted machine', async () => {
    const { instance } = await launch({ spot: true, spotMaxPrice: 0.05 });

    expect(instance.plan.spotType).toBe('one-time');
  });

  it('reports a public address and the host name once they exist', async () => {
    const { operator, machine, instance } = await launch({ publicIp: true });
    expect(machine.addresses).toEqual([{ type: 'InternalIP', address: '10.0.0.4' }]);

    await operator.complete(machine);

    expect(instance.plan.interfaces).toMatchObject([{ groupIds: [NODES_GROUP] }]);
    expect(machine.addresses).toEqual([
      { type: 'InternalIP', address: '10.0.0.4' },
      { type: 'ExternalIP', address: '203.0.113.1' },
      { type: 'InternalDNS', address: 'ip-10-0-0-4.eu-west-1.compute.internal' },
    ]);
    await operator.removeAll(machine);
  });

  it('is still listed as its machine after someone renames it', async () => {
    const { operator, machine, instance } = await launch({});

    instance.tags.Name = 'do not touch';

    expect(await operator.list(machine)).toMatchObject([{ machine: machine.name, marked: true }]);
  });

  it('names an instance profile that does not exist', async () => {
    const { cloud, operator, machineWith } = await startEc2();

    const error = await failureOf(operator.create(await machineWith({ instanceProfile: 'nods' })));

    expect(error.message).toMatch(/^template\.instanceProfile: .*nods/);
    expect(cloud.ledger.everCreated).toEqual([]);
  });
});

describe('a launch template', () => {
  const inherited = { image: undefined, instanceType: undefined, securityGroups: undefined, launchTemplate: 'nodes' };

  it.each(['$Default', '$Latest'])('stays at the version that %s meant', async (launchTemplateVersion) => {
    const { cloud, operator, machineWith } = await launch({ ...inherited, launchTemplateVersion });
    for (const template of cloud.catalog.launchTemplates) {
      template.defaultVersion = template.versions.push({ imageId: 'ami-0a1b2c3d4e5f60002', instanceType: 'm6i.large' });
    }

    await operator.launch(await machineWith({ ...inherited, launchTemplateVersion }, 2));

    const pinned = { launchTemplateVersion: 1, instanceType: 'm7i.large', interfaces: [{ groupIds: [NODES_GROUP] }] };
    expect(cloud.ledger.vms).toMatchObject([{ plan: pinned }, { plan: pinned }]);
  });

  it('cannot protect the instance from deletion', async () => {
    const { operator, machine, instance } = await launch(
      { rootVolume: { sizeGb: 50 }, securityGroups: undefined },
      {
        isProtected: true,
        interfaces: [{ deviceIndex: 0, groupIds: [NODES_GROUP, SSH_GROUP] }],
        mappings: [
          { device: '/dev/xvda', sizeGb: 20, encrypted: true },
          { device: '/dev/sdg', sizeGb: 30 },
        ],
      },
    );

    expect(instance.volumes).toMatchObject([{ sizeGb: 50, encrypted: true }, { sizeGb: 30 }]);
    expect(instance.plan.interfaces).toMatchObject([{ groupIds: [NODES_GROUP, SSH_GROUP] }]);
    await operator.removeAll(machine);
  });

  it('keeps the volumes and interfaces that it marks as kept', async () => {
    const { cloud, operator, machine } = await launch(
      { securityGroups: undefined },
      {
        interfaces: [{ deviceIndex: 0 }, { deviceIndex: 1, deleteOnTermination: false }],
        mappings: [{ device: '/dev/sdg', sizeGb: 500, deleteOnTermination: false }],
      },
    );

    await operator.finish(() => operator.delete(machine));

    expect(cloud.ledger.vms).toEqual([]);
    expect(cloud.ledger.resources).toHaveLength(2);
    expect(cloud.ledger.resources).toContainEqual(expect.objectContaining({ sizeGb: 500 }));
  });

  it('is refused if it keeps a volume that the pool lists as its own, until the pool says which it is', async () => {
    const data = { mappings: [{ device: '/dev/sdg', sizeGb: 500, deleteOnTermination: false }] };
    const volume = { device: '/dev/sdg', sizeGb: 600 };

    await expect(launch({ dataVolumes: [volume] }, data)).rejects.toThrow(/dataVolumes\[0\]\.deleteOnTermination/);
    const { operator, machine } = await launch({ dataVolumes: [{ ...volume, deleteOnTermination: true }] }, data);
    await operator.removeAll(machine);
  });

  it('is refused if it asks for spot instances and the pool says not to', async () => {
    await expect(launch({ spot: false }, { spotType: 'one-time' })).rejects.toThrow(/^template\.spot: /);
  });

  it('has the check turned off on each of its interfaces that has one', async () => {
    const interfaces = [{ deviceIndex: 0 }, { deviceIndex: 1, type: 'efa-only' }, { deviceIndex: 2 }];
    const { operator, machine, instance } = await launch({}, { interfaces });

    await operator.complete(machine);

    expect(instance.interfaces.map(({ sourceDestCheck }) => sourceDestCheck)).toEqual([false, true, false]);
  });

  it('is refused when its spot request is persistent', async () => {
    await expect(launch({}, { spotType: 'persistent' })).rejects.toThrow(/^template\.launchTemplate: .*one-time/);
  });

  it('with groups of its own is refused beside publicIp, a mix that EC2 would refuse at every launch', async () => {
    await expect(launch({ ...inherited, publicIp: true })).rejects.toThrow(/^template\.publicIp: .*security groups/);
  });

  it('with groups on its interface takes publicIp', async () => {
    const interfaces = [{ deviceIndex: 0, groupIds: [SSH_GROUP] }];

    const { instance } = await launch({ publicIp: true, securityGroups: undefined }, { interfaces });

    expect(instance.plan.interfaces).toMatchObject([{ publicIp: true, groupIds: [SSH_GROUP] }]);
  });

  it('must have what the template leaves out', async () => {
    await expect(launch({ image: undefined }, {})).rejects.toThrow('template.image: is required');
  });
});

describe('an image that keeps its root volume', () => {
  it('is refused until the pool says what becomes of it', async () => {
    await expect(launch({ image: 'node-kept' })).rejects.toThrow(/^template\.rootVolume\.deleteOnTermination: /);
  });

  it.each([
    [true, 0],
    [false, 1],
  ])('with deleteOnTermination %s leaves %i volumes', async (deleteOnTermination, left) => {
    const { cloud, operator, machine } = await launch({ image: 'node-kept', rootVolume: { deleteOnTermination } });

    await operator.finish(() => operator.delete(machine));

    expect(cloud.ledger.resources).toHaveLength(left);
  });
});

describe('resolve', () => {
  it("takes an image's name only from its owner, even once it is deprecated", async () => {
    const { cloud, operator, machineWith } = await launch({});
    for (const image of cloud.catalog.images) image.isDeprecated = true;

    await operator.launch(await machineWith({ imageOwner: '999988887777' }, 2));

    expect(cloud.ledger.vms.map(({ image }) => image)).toEqual(['ami-0a1b2c3d4e5f60001', 'ami-0a1b2c3d4e5f60004']);
  });

  it.each(['eu-west-1b', 'euw1-az2'])('picks among subnets of one name by the zone %s', async (zone) => {
    const { instance } = await launch({ subnet: 'edge', zone });

    expect(instance).toMatchObject({ zone: 'eu-west-1b', addresses: ['10.0.96.20'] });
  });

  it.each<[object, RegExp]>([
    [{ image: 'node-*' }, /^template\.image: no image "node-\*" in eu-west-1 for imageOwner self\.$/],
    [{ image: 'ami-0dead' }, /^template\.image: no image "ami-0dead"/],
    [{ image: 'node-arm' }, /^template\.instanceType: m7i\.large runs x86_64, but image \S+ is arm64/],
    [{ instanceType: 'm7i.lage' }, /^template\.instanceType: no instance type "m7i\.lage"/],
    [{ subnet: 'nodes-aa' }, /^template\.subnet: no subnet .* Did you mean "nodes-a"/],
    [{ subnet: 'edge' }, /^template\.subnet: more than one subnet/],
    [{ zone: 'eu-west-1b' }, /^template\.zone: subnet "nodes-a" is in eu-west-1a, not in "eu-west-1b"/],
    [{ securityGroups: ['nodes', 'shh'] }, /^template\.securityGroups\[1\]: no security group "shh"/],
    [{ securityGroups: ['sg-0a1b2c3d4e5f60003'] }, /^template\.securityGroups\[0\]: no security group .* in vpc-/],
    [{ keyPair: 'admn' }, /^template\.keyPair: no key pair .* Did you mean "admin"/],
    [{ launchTemplate: 'nods' }, /^template\.launchTemplate: no launch template "nods"/],
    [{ launchTemplate: 'nodes', launchTemplateVersion: 7 }, /^template\.launchTemplate: .* with version 7/],
    [{ rootVolume: { sizeGb: 4 } }, /^template\.rootVolume\.sizeGb: must be at least 8/],
    [{ dataVolumes: [{ device: '/dev/xvda', sizeGb: 9 }] }, /^template\.dataVolumes\[0\]\.device: is the image's root/],
  ])('refutes %j', async (fields, message) => {
    const { operator } = await startEc2({ pageSize: 2 });

    const error = await failureOf(operator.pool(fields));

    expect(error).toBeInstanceOf(TemplateError);
    expect(error.message).toMatch(message);
  });
});

describe('the schema', () => {
  const minimal = { instanceType: 'm7i.large', image: 'node-v1', subnet: 'nodes-a' };
  const volume = { device: '/dev/sdf', sizeGb: 1 };

  it('is met by the example, which is what the simulator knows', () => {
    const { userData: _, ...template } = parse(readFileSync('examples/ec2.yaml', 'utf8')).template;

    expect(template).toEqual(new Simulator().samples.template);
  });

  it.each<[object, RegExp]>([
    [{ image: undefined }, /^image: is required, unless a launchTemplate/],
    [{ launchTemplateVersion: 2 }, /^launchTemplateVersion: needs a launchTemplate/],
    [{ launchTemplate: 'a', launchTemplateVersion: 'newest' }, /^launchTemplateVersion: must be a number, \$Default/],
    [{ imageOwner: 99720109477 }, /^imageOwner: must be text; put an account id in quotes/],
    [{ tags: { Name: 'x' } }, /^tags\.Name: is reserved/],
    [{ tags: { 'poolwright:pool': 'x' } }, /is reserved/],
    [{ tags: Object.fromEntries(Array.from({ length: 47 }, (_, n) => [`t${n}`, ''])) }, /^tags: must have at most 46/],
    [{ dataVolumes: [volume, volume] }, /^dataVolumes\[1\]\.device: is used by an earlier volume/],
    [{ rootVolume: { kmsKey: 'k', encrypted: false } }, /^rootVolume\.kmsKey: contradicts/],
  ])('refuses case %#', (fields, message) => {
    expect(() => parseInput(provider.templateSchema, { ...minimal, ...fields })).toThrow(message);
  });
});
