#!/bin/sh
# Runs every test that this machine can, and says last what it left out. Under CI it leaves out nothing.
set -eu
mkdir -p bin

if ! test/scripts/machine.sh 2>bin/machine.log; then
	if [ -n "${CI:-}" ] || ! grep -q '^The end-to-end tests need' bin/machine.log; then
		cat bin/machine.log >&2
		exit 1
	fi
	echo "Left out: the end-to-end tests, so no cluster was installed." >>bin/machine.log
	trap 'echo; cat bin/machine.log >&2' EXIT
	if [ "$(uname -s)" = Linux ]; then
		make lint unit simulation cross
	else
		echo "Left out too: the agent's unit tests and the simulation, which need Linux." >>bin/machine.log
		make lint unit cross UNIT="$(go list -deps -f '{{if and .Module .Module.Main}}{{.ImportPath}}{{end}}' ./cmd/sealer-seed | xargs)"
	fi
	exit
fi

# Clusters spend much of their time waiting. What has no time limits runs in those moments, at the lowest priority.
# Linux weighs nice only within a session, so this gets a session of its own, and that is made nice too.
setsid sh -c '[ ! -w /proc/self/autogroup ] || echo 19 >/proc/self/autogroup
	exec nice -n 19 make --keep-going lint compile-unit simulation cross' >bin/beside.log 2>&1 &
beside=$!
trap 'kill -TERM -$beside; exit 130' HUP INT TERM

status=0
rm -f bin/lab-failures.log
make e2e ARCHES=amd64 || status=$?
wait $beside || status=$?
cat bin/beside.log
make unit >bin/unit.log 2>&1 || status=$?
# Failures come last, where a reader and a shortened log both find them.
passed='^(ok|\?) '
grep -E "$passed" bin/unit.log || true
grep -vE "$passed" bin/unit.log || true
[ ! -f bin/lab-failures.log ] || cat bin/lab-failures.log
[ $status = 0 ] || echo "make test failed: look above for the lines that start with \"make\"" >&2
exit $status
