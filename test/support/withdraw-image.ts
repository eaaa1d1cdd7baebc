import type { Simulator as Anexia } from '../../local/simulators/anexia/simulator.ts';
import type { Simulator as Azure } from '../../local/simulators/azure/simulator.ts';
import type { Simulator as CloudStack } from '../../local/simulators/cloudstack/simulator.ts';
import type { Simulator as Ec2 } from '../../local/simulators/ec2/simulator.ts';
import type { Simulator as OpenStack } from '../../local/simulators/openstack/simulator.ts';
import type { SimulatedCloud } from '../../local/simulators/simulated-cloud.ts';
import type { ProviderName } from '../../shared/providers/registry.ts';

const REBUILT_ID = '0e5a7c00-0000-4000-8000-0000000000ff';

const REBUILDS: Record<ProviderName, (cloud: SimulatedCloud, name: string) => void> = {
  anexia: (cloud, name) => (cloud as Anexia).replaceBuilds(name, 'b13'),
  azure: (cloud) => (cloud as Azure).catalog.withdrawImageVersion('0.20250210.10'),
  cloudstack(cloud, name) {
    const { images } = (cloud as CloudStack).tables;
    for (const image of images.filter((it) => it.name === name)) image.removed = true;
    images.push({ id: REBUILT_ID, name, isready: true });
  },
  ec2(cloud, name) {
    const { catalog } = cloud as Ec2;
    catalog.images = catalog.images.map((image) => (image.name === name ? { ...image, id: `${image.id}f` } : image));
  },
  openstack(cloud, name) {
    const { offerings } = cloud as OpenStack;
    offerings.images = offerings.images.map((image) => (image.name === name ? { ...image, id: REBUILT_ID } : image));
  },
};

/** Withdraws the sample template's image, and offers a successor under the same name. */
export function withdrawImage(cloud: SimulatedCloud): void {
  const { provider, image } = cloud.samples.template;
  REBUILDS[provider as ProviderName](cloud, String(image));
}
