import * as z from 'zod';
import { TemplateError } from '../../domain/errors.ts';
import type { Pin, ResolveOptions } from '../driver.ts';
import type { Ec2Api } from './api.ts';
import {
  findArchitectures,
  findImage,
  findKeyName,
  findLaunchTemplate,
  findSecurityGroups,
  findSubnet,
  type WantedImage,
} from './lookups.ts';
import type { Template } from './template.ts';
import {
  type Image,
  imageSchema,
  type LaunchTemplate,
  launchTemplateSchema,
  type Resolved,
  subnetSchema,
} from './types.ts';

const namesSchema = z.array(z.string());

export async function resolveTemplate(
  api: Ec2Api,
  template: Template,
  pin: Pin,
  options: ResolveOptions = {},
): Promise<Resolved> {
  const { launchTemplate: launchTemplateName, securityGroups, keyPair, zone } = template;

  const launchTemplate = launchTemplateName
    ? await pin(launchTemplateKey(template), launchTemplateSchema, () =>
        findLaunchTemplate(api, launchTemplateName, versionOf(template)),
      )
    : undefined;
  // `publicIp` is a setting of an interface, and a launch cannot take a launch template's groups away.
  if (launchTemplate?.hasGroups && template.publicIp !== undefined) {
    const advice = "Move them to the launch template's network interface, or leave publicIp out.";
    throw new TemplateError('publicIp', `EC2 refuses it beside the launch template's security groups. ${advice}`);
  }

  if (launchTemplate?.isSpot && template.spot === false) {
    const advice = 'Take the spot options out of the launch template, and set spot in the pool.';
    throw new TemplateError('spot', `cannot be false, since a launch cannot undo the launch template's. ${advice}`);
  }

  if (launchTemplate?.hasUserData && options.refusesOtherUserData) {
    const advice = 'Move it to template.userData, and name a launchTemplateVersion that has none.';
    throw new TemplateError('launchTemplate', `its user data would never run, since the pool's replaces it. ${advice}`);
  }

  const wanted = wantedImage(template, launchTemplate);
  const image = await pin(imageKey(wanted), imageSchema, () => findImage(api, wanted));
  checkVolumes(template, image);
  checkKeptVolumes(template, image, launchTemplate);

  const instanceType = template.instanceType ?? launchTemplate?.instanceType ?? missing('instanceType');
  const architectures = await pin(keyOf('instanceType', instanceType), namesSchema, () =>
    findArchitectures(api, instanceType),
  );
  if (!architectures.includes(image.architecture)) {
    const problem = `${instanceType} runs ${architectures.join(' or ')}, but image ${image.id} is ${image.architecture}`;
    throw new TemplateError('instanceType', problem);
  }

  const subnet = await pin(keyOf('subnet', template.subnet, zone), subnetSchema, () =>
    findSubnet(api, template.subnet, zone),
  );
  const securityGroupIds = securityGroups?.length
    ? await pin(keyOf('securityGroups', subnet.vpcId, ...securityGroups), namesSchema, () =>
        findSecurityGroups(api, securityGroups, subnet.vpcId),
      )
    : undefined;
  const keyName = keyPair
    ? await pin(keyOf('keyPair', keyPair), z.string(), () => findKeyName(api, keyPair))
    : undefined;

  return { instanceType, image, subnet, securityGroupIds, keyName, launchTemplate };
}

/** The pin that chose the image, which is the one to drop when that image is withdrawn. */
export function imagePinKey(template: Template): string {
  return template.image ? imageKey(wantedImage(template, undefined)) : launchTemplateKey(template);
}

function wantedImage(template: Template, launchTemplate: LaunchTemplate | undefined): WantedImage {
  return {
    field: template.image ? 'image' : 'launchTemplate',
    reference: template.image ?? launchTemplate?.imageId ?? missing('image'),
    owner: template.imageOwner ?? 'self',
  };
}

function checkVolumes({ rootVolume, dataVolumes = [] }: Template, image: Image): void {
  const leastGb = image.volumeSizesGb[image.rootDevice];
  if (rootVolume && leastGb === undefined) {
    throw new TemplateError('rootVolume', `image ${image.id} does not boot from an EBS volume; leave this out`);
  }
  if (rootVolume?.sizeGb && rootVolume.sizeGb < (leastGb ?? 0)) {
    throw new TemplateError('rootVolume.sizeGb', `must be at least ${leastGb}, the size of image ${image.id}`);
  }
  const index = dataVolumes.findIndex(({ device }) => device === image.rootDevice);
  if (index >= 0) {
    throw new TemplateError(`dataVolumes[${index}].device`, "is the image's root device; use rootVolume for that");
  }
}

/**
 * Deleting a kept volume loses data, and keeping one costs money for every machine ever made, so neither is guessed.
 * A launch template is its owner's word. An image is often someone else's, and its flag a leftover of how it was built.
 */
function checkKeptVolumes(
  { rootVolume, dataVolumes = [] }: Template,
  image: Image,
  launchTemplate?: LaunchTemplate,
): void {
  const inherited = new Map(launchTemplate?.mappings.map((mapping) => [mapping.DeviceName, mapping]));
  const refuse = (field: string, source: string, device: string): never => {
    const advice = 'Set true to delete it with each machine, or false to keep it.';
    throw new TemplateError(`${field}.deleteOnTermination`, `is required, since ${source} keeps ${device}. ${advice}`);
  };

  for (const [index, { device, deleteOnTermination }] of dataVolumes.entries()) {
    const isKept = inherited.get(device)?.Ebs?.DeleteOnTermination === false;
    if (isKept && deleteOnTermination === undefined) refuse(`dataVolumes[${index}]`, 'the launch template', device);
  }
  for (const device of image.kept ?? []) {
    const isRoot = device === image.rootDevice;
    const own = isRoot ? rootVolume : dataVolumes.find((volume) => volume.device === device);
    const mapping = inherited.get(device);
    const isLeftOut = mapping && !mapping.Ebs && !own;
    if (isLeftOut || (own?.deleteOnTermination ?? mapping?.Ebs?.DeleteOnTermination) !== undefined) continue;
    const index = dataVolumes.findIndex((volume) => volume.device === device);
    refuse(
      isRoot ? 'rootVolume' : `dataVolumes[${index < 0 ? dataVolumes.length : index}]`,
      `image ${image.id}`,
      device,
    );
  }
}

function missing(field: string): never {
  throw new TemplateError(field, 'is required, since the launch template has none');
}

function versionOf({ launchTemplateVersion = '$Default' }: Template): string {
  return String(launchTemplateVersion);
}

function imageKey({ owner, reference }: WantedImage): string {
  return keyOf('image', owner, reference);
}

function launchTemplateKey(template: Template): string {
  return keyOf('launchTemplate', template.launchTemplate, versionOf(template));
}

function keyOf(...parts: (string | undefined)[]): string {
  return parts.map((part = '') => encodeURIComponent(part)).join('/');
}
