import { FUNCTION_NAMES, type FunctionName } from '../../shared/domain/deployment.ts';
import type { HandlerFactory } from './lambda.ts';

async function load(name: FunctionName): Promise<[FunctionName, HandlerFactory]> {
  const { createHandler } = await import(`../../functions/${name}/handler.ts`);
  return [name, createHandler];
}

/** Each function's handler, found by the name of its folder. */
export const HANDLERS = Object.fromEntries(await Promise.all(FUNCTION_NAMES.map(load))) as Readonly<
  Record<FunctionName, HandlerFactory>
>;
