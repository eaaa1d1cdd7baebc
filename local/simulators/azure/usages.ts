import { sumBy } from 'es-toolkit';
import type { Endpoint } from './arm.ts';
import { lookup, SIZES } from './catalog.ts';
import type { AzureCloud } from './model.ts';

const MAX_VMS = 25_000;
const SAMPLE_VCPUS = 4;

/** Azure counts vCPUs, so the `quota` setting shows as room for that many VMs of the sample size. */
export function usagesEndpoint({ ledger, settings }: AzureCloud): Endpoint {
  return lookup('listUsages', '/providers/microsoft.compute/locations/*/usages', () => {
    const { vms } = ledger;
    const used = sumBy(vms, ({ size }) => SIZES.find(({ name }) => name === size)?.vCpus ?? 0);
    const limit = used + (Math.min(settings.quota, MAX_VMS) - vms.length) * SAMPLE_VCPUS;
    return {
      value: [
        { name: { value: 'cores', localizedValue: 'Total Regional vCPUs' }, currentValue: used, limit },
        {
          name: { value: 'lowPriorityCores', localizedValue: 'Total Regional Low-priority vCPUs' },
          currentValue: used,
          limit,
        },
        {
          name: { value: 'virtualMachines', localizedValue: 'Virtual Machines' },
          currentValue: vms.length,
          limit: MAX_VMS,
        },
      ],
    };
  });
}
