import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT } from '../../infra/build/outputs.js';

/** Stands in for the AWS CLI and the clock. The restore takes an hour, and the CLI's waiter gives up after 500 s. */
const SLOW_RESTORE = `
set -e
now=0
sleep() { now=$((now + $1)); }
aws() {
  case "$2" in
    restore-table-to-point-in-time) ;;
    describe-table) [ $now -lt 3600 ] && echo CREATING || echo ACTIVE ;;
    wait) sleep 500; [ $now -ge 3600 ] || { echo 'Max attempts exceeded' >&2; return 255; } ;;
    *) [ $now -ge 3600 ] || { echo ResourceInUseException >&2; return 254; }; echo "$*" ;;
  esac
}
`;

it("the manual's restore outlasts a slow one, and turns on all that the copy lacks", () => {
  const manual = readFileSync(join(ROOT, 'docs/deploying.md'), 'utf8');
  const steps = /```sh\n(aws dynamodb restore-table[^`]+)```/.exec(manual)?.[1] ?? 'false';

  const changes = execFileSync('bash', ['-c', SLOW_RESTORE + steps], { encoding: 'utf8' });

  expect(changes).toMatch(/update-time-to-live --table-name NEW .*Enabled=true/);
  expect(changes).toMatch(/update-continuous-backups --table-name NEW .*PointInTimeRecoveryEnabled=true/);
  expect(changes).toContain('update-table --table-name NEW --deletion-protection-enabled');
});
