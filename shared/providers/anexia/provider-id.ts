/** Anexia's cloud controller manager writes the VM's id with no scheme. */
export function providerIdOf(vmId: string): string {
  return vmId;
}

/** The controller also reads `anexia://<id>`, which a kubelet may have been given. */
export function normalizeProviderId(providerId: string): string | undefined {
  return /^(?:anexia:\/{2,3})?([^/:]+)$/.exec(providerId)?.[1];
}
