#!/bin/sh
# Runs every test that this machine can, and says last what it left out. Under CI it leaves out nothing.
set -eu
mkdir -p bin

targets="lint unit simulation e2e" unit=./... left_out=
if ! test/scripts/machine.sh 2>bin/machine.log; then
	if [ -n "${CI:-}" ] || ! grep -q '^The end-to-end tests need' bin/machine.log; then
		cat bin/machine.log >&2
		exit 1
	fi
	targets="lint unit simulation"
	left_out="Left out: the end-to-end tests, so no cluster was installed.
$(cat bin/machine.log)"
fi
if [ "$(uname -s)" != Linux ]; then
	targets="lint unit"
	unit=$(go list -deps -f '{{if and .Module .Module.Main}}{{.ImportPath}}{{end}}' ./cmd/sealer-seed | xargs)
	left_out="$left_out
Left out too: the agent's unit tests and the simulation, which need Linux."
fi

# The other platforms compile in the moments that the rest leaves idle.
nice -n 19 make cross >bin/cross.log 2>&1 &
cross=$!
status=0
# shellcheck disable=SC2086 # one word for each target
make $targets ARCHES=amd64 UNIT="$unit" || status=$?
wait $cross || { cat bin/cross.log; status=1; }
[ -z "$left_out" ] || printf '\n%s\n' "$left_out" >&2
exit $status
