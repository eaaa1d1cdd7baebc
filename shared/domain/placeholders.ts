import { STORED_NAME } from './names.ts';
import { nearMiss } from './suggestions.ts';

const NAMES = ['MACHINE_NAME', 'POOL_NAME', 'BOOTSTRAP_TOKEN', 'STARTUP_TAINT'] as const;
export const PLACEHOLDER = new RegExp(`<<(?:(${NAMES.join('|')})|SECRET:(${STORED_NAME}))>>`, 'g');
/** Butane percent-encodes the contents of a file. */
export const PLACEHOLDER_IN_URL = new RegExp(
  `(?:<<|%3C%3C)(?:(${NAMES.join('|')})|SECRET(?::|%3A)(${STORED_NAME}))(?:>>|%3E%3E)`,
  'g',
);
/** Anything in angle brackets that could be meant as one, a missing bracket included. */
const CANDIDATE = /<<([^<>\n]{1,100})>>?|<([^<>\n]{1,100})>>/g;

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
