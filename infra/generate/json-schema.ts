import * as z from 'zod';
import { addressRangeSchema } from '../../shared/domain/address-range.ts';
import { bootstrapSchema } from '../../shared/domain/bootstrap.ts';

export type JsonSchema = z.core.JSONSchema.JSONSchema;
type Override = NonNullable<z.core.ToJSONSchemaParams['override']>;

/** Describes what may be written, so a field with a default is optional and a reply may gain fields. */
export const CONVERSION = { io: 'input', override: restoreWhatZodDrops } as const;

export function jsonSchemaOf(schema: z.ZodType): JsonSchema {
  return embedded(z.toJSONSchema(schema, CONVERSION));
}

/** Without the keywords that belong at the top of a file. */
export function embedded({ $schema: _dialect, $id: _id, ...schema }: JsonSchema): JsonSchema {
  return schema;
}

/** Zod cannot see through `preprocess`: it leaves out the field's default, and the short forms that it lets in. */
function restoreWhatZodDrops({ zodSchema, jsonSchema }: Parameters<Override>[0]): void {
  if (zodSchema instanceof z.ZodDefault) jsonSchema.default = zodSchema.def.defaultValue;
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;

  if (isSamePreprocess(zodSchema, addressRangeSchema)) Object.assign(jsonSchema, { type: ['array', 'string'] });
  if (isSamePreprocess(zodSchema, bootstrapSchema) && jsonSchema.oneOf?.every(({ type }) => type === 'object')) {
    const names = bootstrapSchema.out.options.map(({ shape }) => shape.type.value);
    jsonSchema.oneOf = [...jsonSchema.oneOf, { type: 'string', enum: names }];
  }
  if (jsonSchema.type === 'string') {
    const bare = Object.entries(BARE_SAMPLES).filter(([, sample]) => z.safeParse(zodSchema, sample).success);
    if (bare.length > 0) Object.assign(jsonSchema, { type: ['string', ...bare.map(([type]) => type)] });
  }
}

/** YAML reads these as something other than text unless they are quoted, and some text fields take them anyway. */
const BARE_SAMPLES = { integer: 1, boolean: true };

// `describe` copies a schema, but the copy shares its first half.
function isSamePreprocess(schema: z.core.$ZodType, original: { readonly in: unknown }): boolean {
  return schema instanceof z.ZodPipe && schema.in === original.in;
}
