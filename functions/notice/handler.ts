import { type Handler, lambda } from '../../shared/platform/lambda.ts';
import type { Platform } from '../../shared/platform/platform.ts';
import { Queues } from '../../shared/services/queues.ts';
import { openStore } from '../../shared/store/store.ts';
import { handleNotice, noticeSchema } from './notice.ts';

export function createHandler(platform: Platform): Handler<unknown, void> {
  const store = openStore(platform);
  const services = { store, queues: new Queues(platform, store) };
  return lambda(platform, (event) => handleNotice(services, noticeSchema.parse(event)));
}
