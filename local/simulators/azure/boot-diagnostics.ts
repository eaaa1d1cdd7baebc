import type { HttpRequest, HttpResponse } from '../../../shared/http/transport.ts';
import { randomHex } from '../simulated-cloud.ts';
import { jsonResponse } from '../simulated-server.ts';
import { type ArmRequest, Refusal } from './arm.ts';
import type { AzureCloud, AzureVm } from './model.ts';

const PAGE_BYTES = 512;
const DEFAULT_LINK_MINUTES = 120;

export const BLOB_PATH = /^\/bootdiagnostics-[^/]+\/[^/]+\.serialconsole\.log$/;

/** The storage account that holds serial logs. Azure's is on a host of its own. */
export class BootDiagnostics {
  readonly #cloud: AzureCloud;
  readonly #links = new Map<string, { vm: AzureVm; expiresAt: number }>();

  constructor(cloud: AzureCloud) {
    this.#cloud = cloud;
  }

  signLink(vm: AzureVm, { url }: ArmRequest): HttpResponse {
    if (!vm.request.properties.diagnosticsProfile?.bootDiagnostics.enabled) {
      throw new Refusal(409, 'OperationNotAllowed', `Boot diagnostics is not enabled for VM '${vm.name}'.`);
    }
    const minutes = Number(url.searchParams.get('sasUriExpirationTimeInMinutes') ?? DEFAULT_LINK_MINUTES);
    const signature = randomHex(44);
    this.#links.set(signature, { vm, expiresAt: Date.now() + minutes * 60_000 });
    const blob = `${url.origin}/bootdiagnostics-${vm.vmId}/${vm.name}.serialconsole.log`;
    return jsonResponse(200, { serialConsoleLogBlobUri: `${blob}?sp=r&sig=${signature}` });
  }

  download({ url, headers }: HttpRequest): HttpResponse {
    if (headers.authorization) return storageError(401, 'InvalidAuthenticationInfo', url);
    const link = this.#links.get(new URL(url).searchParams.get('sig') ?? '');
    if (!link || Date.now() >= link.expiresAt) return storageError(403, 'AuthenticationFailed', url);

    const written = Buffer.from(this.#cloud.consoleOf(link.vm));
    if (written.length === 0 || link.vm.state === 'gone') return storageError(404, 'BlobNotFound', url);
    const blob = Buffer.concat([written], Math.ceil(written.length / PAGE_BYTES) * PAGE_BYTES);
    const range = /^bytes=(\d+)-(\d+)$/.exec(headers.range ?? '');
    if (!range) return { status: 200, headers: {}, body: blob.toString() };

    const [from, to] = [Number(range[1]), Math.min(Number(range[2]), blob.length - 1)];
    if (from > to) return storageError(416, 'InvalidRange', url);
    const body = blob.subarray(from, to + 1).toString();
    return { status: 206, headers: { 'content-range': `bytes ${from}-${to}/${blob.length}` }, body };
  }
}

export function storageError(status: number, code: string, detail: string): HttpResponse {
  const body = `<Error><Code>${code}</Code><Message>${detail.replaceAll('&', '&amp;')}</Message></Error>`;
  return { status, headers: { 'content-type': 'application/xml', 'x-ms-error-code': code }, body };
}
