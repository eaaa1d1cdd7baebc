import { type ParsedDocument, parseDocuments } from '../../shared/domain/documents.ts';
import { InputError } from '../../shared/domain/errors.ts';
import { FieldError } from '../../shared/domain/input.ts';
import type { PoolInput } from '../../shared/domain/pool-spec.ts';
import { parsePoolInput } from '../../shared/providers/pool-input.ts';
import type { Io } from '../io.ts';
import { located, readSource } from './source.ts';

export interface WrittenPool {
  readonly input: PoolInput;
  readonly label: string;
  readonly document: ParsedDocument;
}

/** Every pool in the files, or the first mistake with its file and line. */
export async function readPools(paths: readonly string[], io: Io): Promise<WrittenPool[]> {
  const pools: WrittenPool[] = [];
  for (const path of paths) {
    const { label, text } = await readSource(path, io);
    for (const document of documentsIn(label, text)) {
      try {
        const input = await parsePoolInput(document.value);
        refuseRepeat(input, pools);
        pools.push({ input, label, document });
      } catch (error) {
        throw error instanceof InputError ? located(label, error, document) : error;
      }
    }
  }
  return pools;
}

function documentsIn(label: string, text: string): ParsedDocument[] {
  try {
    const documents = parseDocuments(text);
    if (documents.length === 0) throw new InputError('there is no pool in it; `poolwright init` writes one');
    return documents;
  } catch (error) {
    throw error instanceof InputError ? located(label, error) : error;
  }
}

function refuseRepeat({ name }: PoolInput, earlier: readonly WrittenPool[]): void {
  const first = earlier.find(({ input }) => input.name === name);
  if (!first) return;
  throw new FieldError(['name'], `"${name}" is already the pool at ${first.label}:${first.document.lineOf(['name'])}`);
}
