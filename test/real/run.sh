#!/usr/bin/env bash
# The tests against real servers, in three lanes. Those that share the one OpenStack must take turns, and the real
# guests keep a core busy for minutes, so the rest run beside both.
# With arguments, which go to vitest, everything runs in one lane.
set -uo pipefail

[ $# -eq 0 ] || exec vitest run --project openstack --project guests --project real "$@"

logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
vitest run --project openstack >"$logs/openstack" 2>&1 &
openstack=$!
vitest run --project guests >"$logs/guests" 2>&1 &
guests=$!

status=0
vitest run --project real || status=1
wait $openstack || status=1
cat "$logs/openstack"
wait $guests || status=1
cat "$logs/guests"
exit $status
