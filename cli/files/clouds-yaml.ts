import { isMap, isScalar, parseAllDocuments, type Scalar, visit, type YAMLMap } from 'yaml';
import { decodeText } from '../../shared/domain/decode-text.ts';
import { InputError } from '../../shared/domain/errors.ts';
import type { Source } from './source.ts';

const FILE_FIELDS = ['cacert', 'cert', 'key'];

/**
 * Replaces the paths in a clouds.yaml with the PEM text that they name.
 * It splices the text, since writing the YAML anew would move lines and turn the password 007 into 7.
 */
export async function inlineCloudsYaml({ text, readBeside }: Source): Promise<string> {
  let inlined = text;
  for (const { field, path, range } of pathsIn(text).toSorted((a, b) => b.range[0] - a.range[0])) {
    const pem = await readBeside(path)
      .then(decodeText)
      .catch((cause: unknown) => {
        const line = text.slice(0, range[0]).split('\n').length;
        const why = cause instanceof InputError ? cause.detail : 'mend the path';
        throw new InputError(`${field}: cannot read the file that it names; ${why}`, { line });
      });
    inlined = inlined.slice(0, range[0]) + JSON.stringify(pem) + inlined.slice(range[1]);
  }
  return inlined;
}

interface NamedFile {
  readonly field: string;
  readonly path: string;
  readonly range: NonNullable<Scalar['range']>;
}

function pathsIn(text: string): NamedFile[] {
  return entriesIn(text).flatMap((entry) =>
    FILE_FIELDS.flatMap((field) => {
      const node = entry.get(field, true);
      if (!isScalar(node) || typeof node.value !== 'string' || node.value.includes('-----BEGIN ')) return [];
      return node.range ? { field, path: node.value, range: node.range } : [];
    }),
  );
}

/** The clouds, and the anchored mappings that they may merge in. */
function entriesIn(text: string): YAMLMap[] {
  const entries = new Set<YAMLMap>();
  for (const document of parseAllDocuments(text)) {
    const clouds = document.get('clouds');
    if (!isMap(clouds) || document.errors.length > 0) continue;
    for (const { value } of clouds.items) if (isMap(value)) entries.add(value);
    visit(document, {
      Map(_, map) {
        if (map.anchor) entries.add(map);
      },
    });
  }
  return [...entries];
}
