import { parseAllDocuments, type Scalar, visit } from 'yaml';
import { parseIgnition } from './ignition.ts';
import { FieldError } from './input.ts';
import { renderUserData, type UserDataValues } from './user-data.ts';

/** A word or a whole number, which means itself anywhere in YAML. The exceptions are YAML 1.1's keywords. */
const HARMLESS = /^(?!(?:y|n|yes|no|on|off|null)$)(?:[a-z][\w+/=.-]*|[1-9]\d{0,14})$/i;
/** What could end a value or begin another, in a text whose structure is not known. */
const RISKY = /[\p{Cc}\u2028\u2029'"\\,[\]{}]|:(?: |$)| #|^[^\w/+]|\s$/u;

/** A stretch of the user data that cloud-init reads in one way. */
interface Part {
  readonly text: string;
  readonly firstLine: number;
  readonly format: 'cloud-config' | 'jinja' | 'text';
  /** What ends the part in MIME multipart. */
  readonly boundary?: string;
}

/** While the structure is read, a harmless word stands in for each secret that is not one. */
interface StandIns {
  readonly pattern: RegExp;
  readonly secrets: ReadonlyMap<string, { readonly name: string; readonly value: string }>;
}

/** Fills in every placeholder so that each secret arrives whole, or throws a `FieldError` with the line of one that cannot. */
export function renderWithSecrets(text: string, values: UserDataValues): string {
  const delicate = [...values.secrets].filter(([, value]) => value !== '' && !HARMLESS.test(value));
  if (delicate.length === 0 || parseIgnition(text)) return renderUserData(text, values);

  const prefix = unusedWord([text, values.machine, ...values.secrets.values()].join('\n'));
  const secrets = new Map(delicate.map(([name, value], index) => [`${prefix}${index}x`, { name, value }]));
  const words = [...secrets].map(([word, { name }]) => [name, word] as const);
  const marked = renderUserData(text, { ...values, secrets: new Map([...values.secrets, ...words]) });
  const standIns = { secrets, pattern: new RegExp(`${prefix}\\d+x`, 'g') };
  return partsOf(marked)
    .map((part) => fillPart(part, standIns))
    .join('');
}

function unusedWord(text: string): string {
  let count = 0;
  while (text.includes(`secret${count}n`)) count++;
  return `secret${count}n`;
}

function partsOf(text: string): Part[] {
  const [headers = ''] = text.trimStart().split('\n\n', 1);
  const boundary = /^content-type:\s*multipart\/[^"]*?boundary="?([^";\n]+)/im.exec(headers)?.[1]?.trimEnd();
  if (!boundary || headers.startsWith('#')) return [{ text, firstLine: 1, format: formatOf('', text) }];

  const sections = [{ head: '', body: '', isInBody: false }];
  for (const line of text.split(/(?<=\n)/)) {
    if (line.startsWith(`--${boundary}`)) sections.push({ head: '', body: '', isInBody: false });
    const section = sections.at(-1) as (typeof sections)[number];
    section[section.isInBody ? 'body' : 'head'] += line;
    section.isInBody ||= line === '\n';
  }
  let nextLine = 1;
  const part = (own: string, format: Part['format']): Part => {
    const firstLine = nextLine;
    nextLine += own.split('\n').length - 1;
    return { text: own, firstLine, format, boundary };
  };
  return sections.flatMap(({ head, body }) => [part(head, 'text'), part(body, formatOf(head, body))]);
}

function formatOf(headers: string, body: string): Part['format'] {
  if (/^\s*## *template: *jinja/i.test(body)) return 'jinja';
  const isYaml = /^\s*#cloud-config/i.test(body) || /^content-type:\s*text\/cloud-config/im.test(headers);
  return isYaml ? 'cloud-config' : 'text';
}

function fillPart(part: Part, { pattern, secrets }: StandIns): string {
  const { text, format } = part;
  const fill = (marked: string): string => marked.replace(pattern, (word) => secrets.get(word)?.value ?? word);
  const scalars = format === 'cloud-config' ? scalarsIn(text) : undefined;
  if (!scalars) {
    for (const { 0: word, index } of text.matchAll(pattern)) {
      const { name = '', value = '' } = secrets.get(word) ?? {};
      const problem = problemWith(value, part);
      if (!problem) continue;
      const line = part.firstLine + text.slice(0, index).split('\n').length - 1;
      throw new FieldError(['template', 'userData'], `line ${line}: <<SECRET:${name}>> ${problem}`);
    }
    return fill(text);
  }

  let [filled, position] = ['', 0];
  for (const { source = '', range } of scalars) {
    if (!range || source.search(pattern) < 0) continue;
    const lineEnd = text[range[1] - 1] === '\n' ? '\n' : '';
    filled += text.slice(position, range[0]) + quoted(fill(source)) + lineEnd;
    position = range[1];
  }
  // What is left is in comments, where a value has no effect and its second line would.
  return (filled + text.slice(position)).replace(pattern, (word) => `<<SECRET:${secrets.get(word)?.name}>>`);
}

function problemWith(value: string, { text, format, boundary }: Part): string | undefined {
  if (boundary && value.includes(`--${boundary}`)) return 'holds the MIME boundary. Choose another boundary.';
  if (format === 'cloud-config' && RISKY.test(value)) {
    return 'has a value that needs quoting, and the cloud-config is not valid YAML. Mend the YAML.';
  }
  const isScript = /^.*\n#!/.test(text.trimStart());
  if (format === 'jinja' && (isScript ? /\{[{%#]/ : RISKY).test(value)) {
    return 'has a value that needs quoting, which cannot be done in a Jinja template. Store it in base64.';
  }
  return undefined;
}

/** In the order of the text. Undefined if that is not YAML. */
function scalarsIn(text: string): Scalar[] | undefined {
  const documents = parseAllDocuments(text, { schema: 'failsafe', uniqueKeys: false, logLevel: 'error' });
  if (documents.some(({ errors }) => errors.length > 0)) return undefined;
  const scalars: Scalar[] = [];
  for (const document of documents) visit(document, { Scalar: (_, scalar) => void scalars.push(scalar) });
  return scalars;
}

/** One line of ASCII, which every YAML reader and every MIME encoding leaves as it is. */
function quoted(value: string): string {
  const escaped = (character: string): string => `\\U${character.codePointAt(0)?.toString(16).padStart(8, '0')}`;
  return JSON.stringify(value).replace(/[^ -~]/gu, escaped);
}
