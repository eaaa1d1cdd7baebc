import type { Connection, Driver, Operation } from '../driver.ts';
import { Api } from './api.ts';
import type { Credentials } from './credentials.ts';
import { callsToDelete, collectVolume, deleteMachine } from './deletion.ts';
import { explainRefusal } from './pins.ts';
import { adoptPort, collectPort, createPort, initializePort, listPorts } from './ports.ts';
import { checkQuota } from './quota.ts';
import { resolveTemplate } from './resolve.ts';
import { adoptServer, createServer, getServer, listServers, readConsole, requestDeletion } from './servers.ts';
import type { Machine, OpenStackTypes } from './types.ts';

// OpenStack documents no rate limit.
const DEFAULT_CALLS_PER_SECOND = 20;

export function connect(credentials: Credentials, connection: Connection): Driver<OpenStackTypes> {
  const api = new Api(credentials, connection);
  const rate = credentials.callsPerSecond ?? DEFAULT_CALLS_PER_SECOND;

  return {
    limits: { all: { perSecond: rate, burst: rate } },
    cost: (operation, machine) => ({ all: callsFor(operation, machine) }),

    async account() {
      const { projectId, region } = await api.session();
      return `${projectId}/${region}`;
    },

    endpoint: new URL(credentials.authUrl).host,
    expiresAt: () => api.expiresAt(),

    resolve: (template, pin) => resolveTemplate(api, template, pin),
    // The id is a UUID, and the same for every project and URL through which the network is reached.
    networkOf: ({ resolved }) => `openstack/${resolved.networkId}`,

    async create(machine, userData) {
      try {
        return await (machine.handle.portId ? createServer(api, machine, userData) : createPort(api, machine));
      } catch (error) {
        throw explainRefusal(error, machine);
      }
    },
    adopt: (machine) => (machine.handle.portId ? adoptServer(api, machine) : adoptPort(api, machine)),
    get: (machine) => getServer(api, machine),
    initialize: (machine) => initializePort(api, machine),
    readConsole: (machine) => readConsole(api, machine),
    delete: (machine) => deleteMachine(api, machine),

    list: (pool, kind) => (kind === 'vm' ? listServers(api, pool) : listPorts(api, pool)),
    async collect(_pool, { kind, id }) {
      await (kind === 'vm' ? requestDeletion(api, id) : collectPort(api, id));
    },
    collectVolume: (serverId, id) => collectVolume(api, serverId, id),
    checkQuota: (pool, count) => checkQuota(api, pool, count),
  };
}

function callsFor(operation: Operation, machine: Machine | undefined): number {
  switch (operation) {
    case 'reserveAddresses':
      return 0;
    case 'create':
    case 'adopt':
    case 'get':
    case 'readConsole':
      return 1;
    case 'initialize':
      return machine && !machine.template.podCidrs?.length ? 1 : 2;
    case 'delete':
      return machine ? callsToDelete(machine.handle) : 2;
    case 'list':
    case 'collect':
      return 2;
  }
}
