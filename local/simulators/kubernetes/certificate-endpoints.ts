import { isIP } from 'node:net';
import { Attributes, CertificationRequest, CertificationRequestInfo } from '@peculiar/asn1-csr';
import { AsnConvert, OctetString } from '@peculiar/asn1-schema';
import * as x509 from '@peculiar/asn1-x509';
import * as z from 'zod';
import type { HttpResponse } from '../../../shared/http/transport.ts';
import { jsonResponse } from '../simulated-server.ts';
import {
  type ApiCall,
  conflictWith,
  type Endpoint,
  failure,
  guardSchema,
  metadataOf,
  notFound,
  page,
} from './endpoint.ts';
import type { LedgerCertificateRequest } from './ledger.ts';

const OID = {
  commonName: '2.5.4.3',
  organization: '2.5.4.10',
  extensionRequest: '1.2.840.113549.1.9.14',
  ed25519: '1.3.101.112',
};

const approvalSchema = z.object({
  metadata: guardSchema.default({}),
  status: z.object({ conditions: z.tuple([z.object({ type: z.literal('Approved'), status: z.literal('True') })]) }),
});

export const CERTIFICATE_ENDPOINTS: Endpoint[] = [
  {
    role: 'listCertificateRequests',
    method: 'GET',
    path: /^\/apis\/certificates\.k8s\.io\/v1\/certificatesigningrequests$/,
    right: 'list certificatesigningrequests',
    serve: list,
  },
  {
    role: 'approveCertificate',
    method: 'PATCH',
    path: /^\/apis\/certificates\.k8s\.io\/v1\/certificatesigningrequests\/(?<name>[^/]+)\/approval$/,
    right: 'patch certificatesigningrequests/approval',
    serve: approve,
  },
];

function list(call: ApiCall): HttpResponse {
  return page(
    call,
    'CertificateSigningRequestList',
    call.ledger.certificateRequests.map((request) => [request.name, request]),
    render,
  );
}

function approve({ ledger, settings, name, body }: ApiCall): HttpResponse {
  const request = ledger.certificateRequestStore.get(name);
  if (!request) return notFound('certificatesigningrequests', name);
  // An admission plugin asks for this right, beside the one that RBAC checks.
  if (settings.deniedRights.includes('approve signers')) {
    const refusal = 'user not permitted to approve requests with signerName "kubernetes.io/kubelet-serving"';
    return failure(
      403,
      'Forbidden',
      `certificatesigningrequests.certificates.k8s.io "${name}" is forbidden: ${refusal}`,
    );
  }
  const conflict = conflictWith(request, approvalSchema.parse(body).metadata);
  if (conflict) return conflict;
  ledger.certificateRequestStore.update(request, { approvedAt: Date.now() });
  return jsonResponse(200, { kind: 'CertificateSigningRequest', ...render(request) });
}

function render(request: LedgerCertificateRequest): object {
  const { username, approvedAt } = request;
  const group = username.startsWith('system:node:') ? 'system:nodes' : 'system:serviceaccounts';
  return {
    metadata: metadataOf(request),
    spec: {
      request: Buffer.from(pemOf(request)).toString('base64'),
      signerName: 'kubernetes.io/kubelet-serving',
      usages: ['digital signature', 'server auth'],
      username,
      groups: [group, 'system:authenticated'],
    },
    status: approvedAt === undefined ? {} : { conditions: [{ type: 'Approved', status: 'True' }] },
  };
}

/** Its key and signature are blank. A real API server checks those when it takes the request, so no approver has to. */
function pemOf({ commonName, altNames }: LedgerCertificateRequest): string {
  const part = (type: string, utf8String: string): x509.RelativeDistinguishedName =>
    new x509.RelativeDistinguishedName([
      new x509.AttributeTypeAndValue({ type, value: new x509.AttributeValue({ utf8String }) }),
    ]);
  const names = altNames.map((name) => new x509.GeneralName(isIP(name) ? { iPAddress: name } : { dNSName: name }));
  const extension = new x509.Extension({
    extnID: x509.id_ce_subjectAltName,
    extnValue: new OctetString(AsnConvert.serialize(new x509.SubjectAlternativeName(names))),
  });
  const algorithm = new x509.AlgorithmIdentifier({ algorithm: OID.ed25519 });
  const request = new CertificationRequest({
    certificationRequestInfo: new CertificationRequestInfo({
      subject: new x509.Name([part(OID.organization, 'system:nodes'), part(OID.commonName, commonName)]),
      subjectPKInfo: new x509.SubjectPublicKeyInfo({ algorithm, subjectPublicKey: new ArrayBuffer(32) }),
      attributes: new Attributes([
        new x509.Attribute({
          type: OID.extensionRequest,
          values: [AsnConvert.serialize(new x509.Extensions([extension]))],
        }),
      ]),
    }),
    signatureAlgorithm: algorithm,
    signature: new ArrayBuffer(64),
  });
  const base64 = Buffer.from(AsnConvert.serialize(request)).toString('base64').replace(/.{64}/g, '$&\n');
  return `-----BEGIN CERTIFICATE REQUEST-----\n${base64.trimEnd()}\n-----END CERTIFICATE REQUEST-----\n`;
}
