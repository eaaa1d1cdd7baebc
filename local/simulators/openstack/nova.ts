import * as z from 'zod';
import type { HttpResponse } from '../../../shared/http/transport.ts';
import type { LedgerEntry } from '../ledger.ts';
import { randomHex, randomUuid, type SimulatedCloud } from '../simulated-cloud.ts';
import { jsonResponse } from '../simulated-server.ts';
import type { Cinder } from './cinder.ts';
import { type ApiRequest, type Endpoint, emptyResponse, novaError, pageOf } from './http.ts';
import type { Neutron } from './neutron.ts';
import { MAX_GROUP_MEMBERS, MAX_PAGE_SIZE, membersOf, unknownMarker } from './nova-lookups.ts';
import { type NewServer, parseNewServer } from './nova-request.ts';
import { serverFilter, showServer } from './nova-views.ts';
import { type Flavor, type Image, type Offerings, ZONES } from './offerings.ts';
import { buildTaskOf, deviceIdOf, type NovaFault, type Port, type Server } from './records.ts';

/** libvirt reads no more of a console's log. */
const MAX_CONSOLE_BYTES = 100 * 1024;

const consoleRequestSchema = z.strictObject({
  'os-getConsoleOutput': z.strictObject({ length: z.int().min(-1).nullish() }),
});

interface Neighbours {
  readonly offerings: Offerings;
  readonly neutron: Neutron;
  readonly cinder: Cinder;
}

/** Nova's servers. */
export class Nova {
  /** The next servers are accepted, and end in ERROR with these. Creates that race for the quota end so, with 413. */
  readonly nextFaults: NovaFault[] = [];
  /** How many of the next deletes are accepted and then leave the server in ERROR. */
  failingDeletes = 0;
  /** Whether a deleted server stays SOFT_DELETED until its deletion is forced. */
  deletesSoftly = false;

  readonly endpoints: Endpoint[] = [
    ['POST /servers', 'createServer', 'createVm', (request) => this.#create(request)],
    ['GET /servers/detail', 'listServers', 'listVms', (request) => this.#list(request)],
    ['GET /servers/{id}', 'showServer', 'getVm', (request) => this.#show(request)],
    ['DELETE /servers/{id}', 'deleteServer', 'deleteVm', (request) => this.#delete(request)],
    ['POST /servers/{id}/action os-getConsoleOutput', 'getConsole', 'readConsole', (request) => this.#console(request)],
    ['POST /servers/{id}/action', 'forceDeleteServer', 'deleteVm', (request) => this.#forceDelete(request)],
  ];

  readonly #cloud: SimulatedCloud<Server>;
  readonly #neighbours: Neighbours;

  constructor(cloud: SimulatedCloud<Server>, neighbours: Neighbours) {
    this.#cloud = cloud;
    this.#neighbours = neighbours;
  }

  addServer(projectId: string | undefined, fields: NewServer, planted?: LedgerEntry['planted']): Server {
    const { offerings, neutron, cinder } = this.#neighbours;
    const [image, flavor, port] = [this.#imageFor(fields), this.#flavorFor(fields), this.#portFor(fields, projectId)];
    this.#checkPlacement(fields);
    if (!planted) this.#checkQuota(fields);

    const id = randomUuid();
    // Nova attaches a port only during the build, so a second server can be accepted with it. That one fails, and
    // its clean-up detaches the port from the first.
    const losesPort = port.server !== undefined && !port.server.failure;
    const fault = losesPort
      ? { code: 500, message: `Build of instance ${id} aborted: Failed to allocate the network(s).` }
      : this.nextFaults.shift();
    const volumeGb = fields.block_device_mapping_v2?.[0].volume_size;
    const server = this.#cloud.launch({
      id,
      name: fields.name,
      planted,
      providerId: `openstack:///${id}`,
      zone: fields.availability_zone ?? ZONES[0],
      size: flavor.name,
      image: image.name,
      userData: fields.user_data && Buffer.from(fields.user_data, 'base64').toString(),
      addresses: losesPort ? [] : port.fixedIps.map(({ ip_address }) => ip_address),
      failure: fault ? 'error' : flavor.name === 'unschedulable' ? 'capacity' : undefined,
      fault,
      projectId,
      flavor,
      networkName: offerings.networks.find((network) => network.id === port.networkId)?.name ?? port.networkId,
      portId: port.id,
      tags: fields.tags ?? [],
      metadata: fields.metadata,
      keyName: fields.key_name,
      serverGroupId: fields.groupId,
      hasConfigDrive: fields.config_drive,
      rootVolume: volumeGb ? cinder.addRootVolume(`${fields.name}-root`, volumeGb) : undefined,
    });
    neutron.bind(port, losesPort ? undefined : server);
    return server;
  }

  #create(request: ApiRequest): HttpResponse {
    const { id } = this.addServer(request.projectId, parseNewServer(request));
    return jsonResponse(202, { server: { id, adminPass: randomHex(12) } });
  }

  #imageFor({ imageRef, block_device_mapping_v2: volumes }: NewServer): Image {
    const id = volumes?.[0].uuid ?? imageRef;
    const image = this.#neighbours.offerings.images.find((candidate) => candidate.id === id);
    if (!image && volumes) throw novaError(400, `Block Device Mapping is Invalid: failed to get image ${id}.`);
    if (!image) throw novaError(400, 'Can not find requested image');
    if (image.status !== 'active') throw novaError(400, `Image ${id} is not active.`);
    return image;
  }

  #flavorFor({ flavorRef }: NewServer): Flavor {
    const flavor = this.#neighbours.offerings.flavors.find(({ id }) => id === flavorRef);
    if (!flavor) throw novaError(400, `Flavor ${flavorRef} could not be found.`);
    return flavor;
  }

  #portFor({ networks: [{ port: id }] }: NewServer, projectId: string | undefined): Port {
    const port = this.#neighbours.neutron.ports.get(id);
    if (!port || port.projectId !== projectId) throw novaError(400, `Port id ${id} could not be found.`);
    if (deviceIdOf(port)) throw novaError(409, `Port ${id} is still in use.`);
    return port;
  }

  #checkPlacement({ key_name, availability_zone, groupId }: NewServer): void {
    const { keyPairs, serverGroups } = this.#neighbours.offerings;
    if (key_name && !keyPairs.includes(key_name)) throw novaError(400, 'Invalid key_name provided.');
    if (availability_zone && !ZONES.some((zone) => zone === availability_zone)) {
      throw novaError(400, 'The requested availability zone is not available');
    }
    if (groupId && !serverGroups.some(({ id }) => id === groupId)) {
      throw novaError(400, `Instance group ${groupId} could not be found.`);
    }
  }

  #checkQuota({ groupId }: NewServer): void {
    if (!this.#cloud.hasQuota()) {
      const usage = `${this.#cloud.ledger.vms.length} of ${this.#cloud.settings.quota}`;
      throw novaError(403, `Quota exceeded for instances: Requested 1, but already used ${usage} instances`);
    }
    if (groupId && membersOf(this.#cloud, groupId).length >= MAX_GROUP_MEMBERS) {
      throw novaError(403, 'Quota exceeded, too many servers in group');
    }
  }

  #show(request: ApiRequest): HttpResponse {
    return jsonResponse(200, { server: showServer(this.#find(request), request) });
  }

  /** Newest first. A deleted server still serves as a marker. */
  #list(request: ApiRequest): HttpResponse {
    const matches = serverFilter(request);
    const { items, links } = pageOf(this.#cloud.listableVms().reverse(), request.url, {
      maxSize: Math.min(MAX_PAGE_SIZE, this.#cloud.settings.pageSize),
      unknownMarker,
      shows: (server) =>
        server.projectId === request.projectId &&
        server.state !== 'gone' &&
        server.status !== 'SOFT_DELETED' &&
        matches(server),
    });
    const servers = items.map((server) => showServer(server, request, { isListed: true }));
    return jsonResponse(200, { servers, servers_links: links });
  }

  #console(request: ApiRequest): HttpResponse {
    const server = this.#find(request);
    const { data } = consoleRequestSchema.safeParse(request.body);
    if (!data) throw novaError(400, 'Invalid input for field/attribute os-getConsoleOutput.');
    if (server.failure === 'capacity' || isUnscheduled(server))
      throw novaError(409, `Instance ${server.id} is not ready`);

    const lines = Buffer.from(this.#cloud.consoleOf(server)).subarray(-MAX_CONSOLE_BYTES).toString().split('\n');
    const length = data['os-getConsoleOutput'].length ?? -1;
    const tail = lines.slice(length < 0 ? 0 : Math.max(0, lines.length - length)).join('\n');
    // This takes the first character of an escape sequence, and leaves the rest.
    return jsonResponse(200, { output: tail.replace(/(?![\t\n])\p{Cc}/gu, '') });
  }

  #delete(request: ApiRequest): HttpResponse {
    const server = this.#find(request);
    if (server.isLocked) throw novaError(409, `Instance ${server.id} is locked`);

    if (this.failingDeletes > 0) {
      this.failingDeletes--;
      this.#cloud.ledger.update(server, { state: 'failed', touchedAt: Date.now() });
    } else if (this.deletesSoftly && server.provisionedAt !== undefined) {
      this.#cloud.ledger.update(server, { state: 'stopped', status: 'SOFT_DELETED', touchedAt: Date.now() });
    } else {
      this.#terminate(server);
    }
    return emptyResponse(204);
  }

  #forceDelete(request: ApiRequest): HttpResponse {
    const server = this.#find(request);
    if (!z.strictObject({ forceDelete: z.null() }).safeParse(request.body).success) {
      throw novaError(400, 'There is no such action.');
    }
    this.#terminate(server);
    return emptyResponse(202);
  }

  /** A server that no host has taken yet vanishes at once. */
  #terminate(server: Server): void {
    const hasNoHost = isUnscheduled(server);
    server.status = undefined;
    this.#cloud.terminate(server);
    if (hasNoHost) this.#cloud.tamper(server.id, 'gone');
  }

  #find({ id, projectId }: ApiRequest): Server {
    const server = this.#cloud.vmById(id);
    if (!server || server.projectId !== projectId || server.state === 'gone' || !this.#cloud.isVisible(server)) {
      throw novaError(404, `Instance ${id} could not be found.`);
    }
    return server;
  }
}

function isUnscheduled(server: Server): boolean {
  return server.state === 'booting' && buildTaskOf(server) === 'scheduling';
}
