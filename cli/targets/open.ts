import { openLocal } from './local.ts';
import type { Place, Target } from './target.ts';

export async function openTarget(place: Place): Promise<Target> {
  return place.kind === 'local' ? openLocal(place.dataDir) : (await import('./aws.ts')).openAws(place);
}
