import { groupBy, sumBy } from 'es-toolkit';
import * as z from 'zod';
import type { DisruptionCost } from '../domain/node.ts';
import type { Api } from './api.ts';
import type { DrainObstacle } from './cluster.ts';
import { evictablePods, type Pod } from './pods.ts';

// What the workloads on a set of nodes mean for removing those nodes.

const expressionSchema = z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).default([]) });

const budgetSchema = z.object({
  metadata: z.object({ namespace: z.string(), name: z.string() }),
  spec: z.object({
    selector: z
      .object({
        matchLabels: z.record(z.string(), z.string()).default({}),
        matchExpressions: z.array(expressionSchema).default([]),
      })
      .nullish(),
  }),
  status: z.object({ disruptionsAllowed: z.number().default(0) }).prefault({}),
});
type Budget = z.infer<typeof budgetSchema>;

/** By node. A node with no entry has no pods to evict. */
export async function disruptionCosts(api: Api): Promise<Map<string, DisruptionCost>> {
  const byNode = Object.entries(groupBy(await evictablePods(api), ({ node }) => node ?? ''));
  return new Map(
    byNode.map(([node, pods]) => [
      node,
      { isGuarded: pods.some((pod) => pod.doNotDisrupt), weight: sumBy(pods, weightOf) },
    ]),
  );
}

/** A pod with volumes takes longer to move, a critical one hurts more meanwhile, and one with no controller is lost. */
function weightOf({ claims, hasInlineDisk, criticality, hasController }: Pod): number {
  return 1 + (claims.length > 0 || hasInlineDisk ? 2 : 0) + 2 * criticality + (hasController ? 0 : 4);
}

export async function drainObstacles(api: Api, nodes: ReadonlySet<string>): Promise<DrainObstacle[]> {
  const pods = (await evictablePods(api)).filter(({ node }) => nodes.has(node ?? ''));
  const request = { action: 'list disruption budgets', path: '/apis/policy/v1/poddisruptionbudgets' };
  const budgets = pods.length > 0 ? await api.list(request, budgetSchema) : [];

  const exhausted = budgets.flatMap((budget): DrainObstacle[] => {
    const pod = budget.status.disruptionsAllowed < 1 ? pods.find((it) => selects(budget, it)) : undefined;
    const { namespace, name } = budget.metadata;
    const message = `Disruption budget ${namespace}/${name} allows no eviction now, and covers pod ${pod?.name} on ${pod?.node}.`;
    return pod ? [{ kind: 'budget', message }] : [];
  });
  const guarded = pods.flatMap(({ namespace, name, node, doNotDisrupt }): DrainObstacle[] =>
    doNotDisrupt
      ? [{ kind: 'pod', message: `Pod ${namespace}/${name} on ${node} has the annotation ${doNotDisrupt}.` }]
      : [],
  );
  return [...exhausted, ...guarded];
}

/** In policy/v1, an empty selector selects every pod of the namespace, and a missing one selects none. */
function selects({ metadata, spec: { selector } }: Budget, { namespace, labels }: Pod): boolean {
  if (!selector || metadata.namespace !== namespace) return false;
  const holds = ({ key, operator, values }: z.infer<typeof expressionSchema>): boolean => {
    const value = labels[key];
    const isListed = value !== undefined && values.includes(value);
    return (
      { In: isListed, NotIn: !isListed, Exists: value !== undefined, DoesNotExist: value === undefined }[operator] ??
      false
    );
  };
  return (
    Object.entries(selector.matchLabels).every(([key, value]) => labels[key] === value) &&
    selector.matchExpressions.every(holds)
  );
}
