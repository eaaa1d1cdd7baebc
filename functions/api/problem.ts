import { STATUS_CODES } from 'node:http';
import type { APIGatewayProxyStructuredResultV2 } from 'aws-lambda';
import type { Problem } from '../../shared/domain/api/views.ts';
import { InputError } from '../../shared/domain/errors.ts';
import { ContentionError, UnreadableRecordError } from '../../shared/store/records.ts';

export class ProblemError extends Error {
  override readonly name = 'ProblemError';
  readonly status: number;
  readonly field: string | undefined;

  constructor(status: number, detail: string, field?: string) {
    super(detail);
    this.status = status;
    this.field = field;
  }
}

/** Undefined for an error whose message is not meant for callers. */
export function knownProblem(error: unknown): ProblemError | undefined {
  if (error instanceof ProblemError) return error;
  if (error instanceof InputError) return new ProblemError(422, error.message, error.field);
  if (error instanceof ContentionError)
    return new ProblemError(503, 'The pool is being changed by many callers. Try again.');
  return error instanceof UnreadableRecordError ? new ProblemError(500, error.message) : undefined;
}

export function problemResponse({ status, message, field }: ProblemError): APIGatewayProxyStructuredResultV2 {
  const problem: Problem = {
    type: 'about:blank',
    title: STATUS_CODES[status] ?? 'Error',
    status,
    detail: message.slice(0, 2000),
    field: field?.slice(0, 2000),
  };
  return { statusCode: status, headers: { 'content-type': 'application/problem+json' }, body: JSON.stringify(problem) };
}
