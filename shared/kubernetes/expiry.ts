import * as z from 'zod';
import { SECOND } from '../domain/duration.ts';
import { certificatesIn } from './certificates.ts';
import type { ClusterCredentials } from './kubeconfig.ts';

const claimsSchema = z.object({ exp: z.number().min(0).max(1e12) });

/** When the login stops working, if its certificate or its token says so. */
export function expiryOf({ tls, login }: ClusterCredentials): number | undefined {
  if (login.type === 'token') return expiryOfJwt(login.token);
  const [certificate] = login.type === 'certificate' ? certificatesIn(tls.cert ?? '') : [];
  return certificate && Date.parse(certificate.validTo);
}

function expiryOfJwt(token: string): number | undefined {
  const [, claims = ''] = token.split('.');
  try {
    return claimsSchema.parse(JSON.parse(Buffer.from(claims, 'base64url').toString())).exp * SECOND;
  } catch {
    return undefined;
  }
}
