import { createHash, X509Certificate } from 'node:crypto';

/** The certificates in a PEM text; none if any of them is damaged. */
export function certificatesIn(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  try {
    return blocks.map((block) => new X509Certificate(block));
  } catch {
    return [];
  }
}

/** What kubeadm pins: a hash of the public key, which outlives a renewal of the certificate. */
export function publicKeyHash({ publicKey }: X509Certificate): string {
  const der = publicKey.export({ type: 'spki', format: 'der' });
  return `sha256:${createHash('sha256').update(der).digest('hex')}`;
}

/** What k3s and RKE2 pin: a hash of the root that a bundle's first certificate leads to, or else of the file's bytes. */
export function bundleHash(pem: string): string {
  const [first, ...others] = certificatesIn(pem);
  const root = first && rootOf(first, others);
  return createHash('sha256')
    .update(root?.raw ?? pem)
    .digest('hex');
}

function rootOf(certificate: X509Certificate, candidates: readonly X509Certificate[]): X509Certificate | undefined {
  const issuer = candidates.find((it) => certificate.checkIssued(it) && certificate.verify(it.publicKey));
  if (!issuer || issuer.checkIssued(issuer)) return issuer;
  return rootOf(
    issuer,
    candidates.filter((it) => it !== issuer),
  );
}
