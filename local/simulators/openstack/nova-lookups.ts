import { sumBy } from 'es-toolkit';
import type { HttpResponse } from '../../../shared/http/transport.ts';
import type { SimulatedCloud } from '../simulated-cloud.ts';
import { jsonResponse } from '../simulated-server.ts';
import { type ApiRequest, type Endpoint, novaError, pageOf, type Rejection } from './http.ts';
import { type Offerings, ZONES } from './offerings.ts';
import type { Server } from './records.ts';

export const MAX_PAGE_SIZE = 1000;
export const MAX_GROUP_MEMBERS = 10;

export function unknownMarker(marker: string): Rejection {
  return novaError(400, `marker [${marker}] not found`);
}

export function existingServers(cloud: SimulatedCloud<Server>): Server[] {
  return cloud.ledger.vms.flatMap(({ id }) => cloud.vmById(id) ?? []);
}

export function membersOf(cloud: SimulatedCloud<Server>, groupId: string): string[] {
  return existingServers(cloud).flatMap(({ id, serverGroupId }) => (serverGroupId === groupId ? [id] : []));
}

/** Nova's calls that only read what a project may use. */
export function novaLookups(cloud: SimulatedCloud<Server>, offerings: Offerings): Endpoint[] {
  function listFlavors({ url }: ApiRequest): HttpResponse {
    const maxSize = Math.min(MAX_PAGE_SIZE, cloud.settings.pageSize);
    const { items, links } = pageOf(offerings.flavors, url, { maxSize, unknownMarker });
    return jsonResponse(200, { flavors: items, flavors_links: links });
  }

  function listFlavorNames({ url }: ApiRequest): HttpResponse {
    const maxSize = Math.min(MAX_PAGE_SIZE, cloud.settings.pageSize);
    const { items, links } = pageOf(offerings.flavors, url, { maxSize, unknownMarker });
    return jsonResponse(200, { flavors: items.map(({ id, name }) => ({ id, name })), flavors_links: links });
  }

  function showServerGroup({ id }: ApiRequest): HttpResponse {
    const group = offerings.serverGroups.find((candidate) => candidate.id === id);
    if (!group) throw novaError(404, `Instance group ${id} could not be found.`);
    return jsonResponse(200, { server_group: { ...group, members: membersOf(cloud, id) } });
  }

  function showLimits({ projectId }: ApiRequest): HttpResponse {
    const flavors = existingServers(cloud).flatMap((server) => (server.projectId === projectId ? [server.flavor] : []));
    const absolute = {
      maxTotalInstances: cloud.settings.quota === Infinity ? -1 : cloud.settings.quota,
      maxTotalCores: -1,
      maxTotalRAMSize: -1,
      maxServerGroupMembers: MAX_GROUP_MEMBERS,
      totalInstancesUsed: flavors.length,
      totalCoresUsed: sumBy(flavors, ({ vcpus }) => vcpus),
      totalRAMUsed: sumBy(flavors, ({ ram }) => ram),
    };
    return jsonResponse(200, { limits: { rate: [], absolute } });
  }

  const zones = ZONES.map((zoneName) => ({ zoneName, zoneState: { available: true }, hosts: null }));
  const keyPairs = (): object[] => offerings.keyPairs.map((name) => ({ keypair: { name, type: 'ssh' } }));
  return [
    ['GET /flavors', 'listFlavorNames', 'lookup', listFlavorNames],
    ['GET /flavors/detail', 'listFlavors', 'lookup', listFlavors],
    ['GET /os-availability-zone', 'listZones', 'lookup', () => jsonResponse(200, { availabilityZoneInfo: zones })],
    ['GET /os-keypairs', 'listKeyPairs', 'lookup', () => jsonResponse(200, { keypairs: keyPairs() })],
    [
      'GET /os-server-groups',
      'listServerGroups',
      'lookup',
      () => jsonResponse(200, { server_groups: offerings.serverGroups }),
    ],
    ['GET /os-server-groups/{id}', 'showServerGroup', 'lookup', showServerGroup],
    ['GET /limits', 'showLimits', 'lookup', showLimits],
  ];
}
