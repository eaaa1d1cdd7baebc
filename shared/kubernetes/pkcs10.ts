import { CertificationRequest } from '@peculiar/asn1-csr';
import { AsnConvert } from '@peculiar/asn1-schema';
import { Extensions, id_ce_subjectAltName, SubjectAlternativeName } from '@peculiar/asn1-x509';

const OID = { commonName: '2.5.4.3', organization: '2.5.4.10', extensionRequest: '1.2.840.113549.1.9.14' };
const ONE_PEM_BLOCK = /^-----BEGIN CERTIFICATE REQUEST-----([^-]+)-----END CERTIFICATE REQUEST-----\s*$/;

export interface RequestedCertificate {
  readonly commonName: string;
  readonly organization: string;
  /** Its DNS names and IP addresses. */
  readonly hosts: string[];
}

/** Undefined unless the text is one request, with one common name, one organization, and hosts as its only other names. */
export function parsePkcs10(pem: string): RequestedCertificate | undefined {
  try {
    return read(Buffer.from(ONE_PEM_BLOCK.exec(pem)?.[1] ?? '', 'base64'));
  } catch {
    return undefined;
  }
}

function read(der: Buffer): RequestedCertificate | undefined {
  const { subject, attributes } = AsnConvert.parse(der, CertificationRequest).certificationRequestInfo;
  const parts = [...subject].flatMap((set) => [...set]);
  const onlyPart = (oid: string): string | undefined => {
    const [part, second] = parts.filter(({ type }) => type === oid);
    return second ? undefined : part?.value.toString();
  };
  const altNames = [...attributes]
    .filter(({ type }) => type === OID.extensionRequest)
    .flatMap(({ values }) => values.flatMap((value) => [...AsnConvert.parse(value, Extensions)]))
    .filter(({ extnID }) => extnID === id_ce_subjectAltName)
    .flatMap(({ extnValue }) => [...AsnConvert.parse(extnValue, SubjectAlternativeName)]);

  const [commonName, organization] = [onlyPart(OID.commonName), onlyPart(OID.organization)];
  const hosts = altNames.flatMap(({ dNSName, iPAddress }) => dNSName ?? iPAddress ?? []);
  return commonName && organization && hosts.length === altNames.length
    ? { commonName, organization, hosts }
    : undefined;
}
