import { parseIgnition } from './ignition.ts';
import { STORED_NAME } from './names.ts';
import { STARTUP_TAINT } from './node.ts';
import { nearMiss } from './suggestions.ts';

const NAMES = ['MACHINE_NAME', 'POOL_NAME', 'BOOTSTRAP_TOKEN', 'STARTUP_TAINT'] as const;
const SECRET = 'SECRET:';
const PLACEHOLDER = new RegExp(`<<(?:(${NAMES.join('|')})|SECRET:(${STORED_NAME}))>>`, 'g');
/** Butane percent-encodes the contents of a file. */
const PLACEHOLDER_IN_URL = new RegExp(
  `(?:<<|%3C%3C)(?:(${NAMES.join('|')})|SECRET(?::|%3A)(${STORED_NAME}))(?:>>|%3E%3E)`,
  'g',
);
/** Anything in angle brackets that could be meant as one, a missing bracket included. */
const CANDIDATE = /<<([^<>\n]{1,100})>>?|<([^<>\n]{1,100})>>/g;

export interface UserDataValues {
  readonly machine: string;
  readonly pool: string;
  readonly bootstrapToken: string | undefined;
  readonly secrets: ReadonlyMap<string, string>;
}

/** One pass, so that a value which looks like a placeholder stays data. */
export function renderUserData(text: string, { machine, pool, bootstrapToken, secrets }: UserDataValues): string {
  const values: Record<string, string | undefined> = {
    MACHINE_NAME: machine,
    POOL_NAME: pool,
    BOOTSTRAP_TOKEN: bootstrapToken,
    STARTUP_TAINT: `${STARTUP_TAINT.key}:${STARTUP_TAINT.effect}`,
  };
  return replacePlaceholders(text, (name) => {
    const value = name.startsWith(SECRET) ? secrets.get(name.slice(SECRET.length)) : values[name];
    if (value === undefined) throw new Error(`no value was given for <<${name}>>`);
    return value;
  });
}

export function secretsNamedIn(text = ''): string[] {
  return placeholdersIn(text).flatMap((name) => (name.startsWith(SECRET) ? name.slice(SECRET.length) : []));
}

export function asksForToken(text = ''): boolean {
  return placeholdersIn(text).includes('BOOTSTRAP_TOKEN');
}

function placeholdersIn(text: string): string[] {
  const names = new Set<string>();
  replacePlaceholders(text, (name) => {
    names.add(name);
    return '';
  });
  return [...names];
}

/** In Ignition a value is escaped for the JSON string, and for the data URL, that it lands in. */
function replacePlaceholders(text: string, valueFor: (name: string) => string): string {
  const fill = (_: string, name: string | undefined, secret: string): string => valueFor(name ?? SECRET + secret);
  const ignition = parseIgnition(text);
  if (!ignition) return text.replace(PLACEHOLDER, fill);

  return JSON.stringify(ignition, (key, value: unknown) => {
    if (typeof value !== 'string') return value;
    if (key !== 'source' || !value.startsWith('data:')) return value.replace(PLACEHOLDER, fill);
    return value.replace(PLACEHOLDER_IN_URL, (...match: Parameters<typeof fill>) => encodeURIComponent(fill(...match)));
  });
}

/** Describes the first thing that is almost a placeholder. A VM would boot with it unfilled, and never join. */
export function findMisspeltPlaceholder(text: string): string | undefined {
  for (const [written, inner, halfOpen] of text.replace(PLACEHOLDER, '').matchAll(CANDIDATE)) {
    const meant = intendedPlaceholder((inner ?? halfOpen ?? '').trim(), written.endsWith('>>') && !halfOpen);
    if (meant) return `${written} is not a placeholder. Did you mean <<${meant}>>?`;
  }
  return undefined;
}

function intendedPlaceholder(inner: string, isWellBracketed: boolean): string | undefined {
  // `cat <<SECRET >file` is a here-document, so with a bracket missing only an exact name counts.
  if (!isWellBracketed) return NAMES.find((name) => name === inner) ?? inner.match(/^SECRET:\S+$/)?.[0];

  const [, keyword = '', name] = /^([A-Za-z]*)\s*[:=.]\s*(.*)$/.exec(inner) ?? [];
  if (nearMiss(keyword, ['SECRET']))
    return `SECRET:${name && new RegExp(`^${STORED_NAME}$`).test(name) ? name : 'name'}`;
  return nearMiss(inner, NAMES);
}
