import * as z from 'zod';

// Format 1 of every kind of record but machines. These schemas describe that format, and must not follow later changes
// to the domain's. What they only pass on is checked afterwards, with the whole record.

const object = z.looseObject({});
const noticeSchema = z.object({ type: z.string(), reason: z.string(), message: z.string() });

const poolSchema = z.looseObject({
  id: z.string(),
  settings: z.looseObject({
    timeouts: object,
    rollout: object,
    zones: z.array(z.string().or(z.object({ name: z.string() }).loose())).optional(),
  }),
  revision: object,
  history: z.array(object),
  addition: z.looseObject({ groups: z.array(object), revision: object, strikes: z.int() }).optional(),
  census: z.object({ machines: z.int(), inFlight: z.int() }),
  notices: z.array(noticeSchema),
});

export function poolFrom1(data: unknown): unknown {
  const { settings, addition, census, notices, ...pool } = poolSchema.parse(data);
  const { drain, ...timeouts } = settings.timeouts;
  return {
    ...pool,
    // Format 1 cannot tell its default of two hours from a chosen deadline, so that becomes the new default.
    settings: {
      ...settings,
      rollout: { ...settings.rollout, canary: 1, onFailure: 'halt' },
      timeouts: { ...timeouts, deregistration: '5s', drain: drain === '2h' ? undefined : drain },
    },
    revision: {
      ...pool.revision,
      zones: settings.zones?.map((zone) => (typeof zone === 'string' ? zone : zone.name)) ?? [],
    },
    // Going back to one of these makes a new revision, which gets its zones then.
    history: pool.history.map((revision) => ({ ...revision, zones: [] })),
    // A rollout that is under way goes on without a canary. The next plan finds out whether there is one.
    rollout: { state: 'progressing', sizes: { from: 0, to: 0 } },
    repairs: {},
    requests: [],
    addition: addition && {
      firstOrdinal: addition.firstOrdinal,
      groups: addition.groups.map((group) => ({
        ...group,
        revision: addition.revision,
        failedRounds: addition.strikes,
      })),
      at: addition.at,
    },
    machineCounts: { total: census.machines, inFlight: census.inFlight },
    observed: notices.map(conditionFrom1),
    outbox: { source: pool.id, count: 0, pending: [] },
  };
}

function conditionFrom1({ type, reason, message }: z.infer<typeof noticeSchema>): object {
  if (type === 'TableRestored') return { type, data: {} };
  if (type !== 'OrphansFound') return { type, data: { fault: { kind: reason, message } } };
  const [, kind = 'resource', id = '', machine = '', more = '0'] =
    /^No machine owns (\S+) (.+?) \((.*)\)(?: and (\d+) more)?\.$/s.exec(message) ?? [];
  return { type, data: { reason, first: { kind, id, machine }, count: 1 + Number(more) } };
}

export function blueprintFrom1(data: unknown): unknown {
  return { ...object.parse(data), addedAt: 0 };
}

export function eventFrom1(data: unknown, { sk }: { sk: string }): unknown {
  return { ...object.parse(data), id: sk };
}

export function sightingsFrom1(data: unknown, { pk }: { pk: string }): unknown {
  const { sightings } = z.object({ sightings: z.array(object) }).parse(data);
  return {
    sightings: sightings.map(({ isDeleting, ...sighting }) => ({
      ...sighting,
      outcome: isDeleting ? 'deleting' : undefined,
    })),
    outbox: { source: `${pk.split('#')[1]}.orphans`, count: 0, pending: [] },
  };
}
