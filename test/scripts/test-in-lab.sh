#!/bin/sh
# usage: test-in-lab.sh TAGS TIMEOUT REGEX PACKAGE...
# Runs go test inside the lab, and takes the lab down however that ends. An empty REGEX selects every test.
set -eu
tags=$1 timeout=$2 regex=$3
shift 3

# A failure of the tests outranks one of the clean-up.
finish() {
	status=$?
	bin/lab down || [ "$status" != 0 ] || status=1
	exit "$status"
}
trap finish EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

# The lab has no network, so modules are fetched out here, and compiled on every core.
go test -tags "$tags" -vet=off -c -o /dev/null "$@" >/dev/null
# Packages share one engine, so they take turns. That also makes go test print as it goes. The tests limit their own parallelism.
log=bin/lab-test.log
{ GOPROXY=off bin/lab run -- go test -tags "$tags" -vet=off -p 1 -parallel 64 -count=1 -timeout "$timeout" -v -run "$regex" "$@" 2>&1 || echo "go test failed"; } | tee $log
[ "$(tail -n 1 $log)" = "go test failed" ] || exit 0

# A failure's own words are far up the output, above the hosts' logs, so they are said again last.
for name in $(awk '$1 == "---" && $2 == "FAIL:" { print $3 }' $log | tail -n 3); do
	echo "--- what $name said first and last:"
	awk -v name="$name" '/^(=== |--- )/ { inside = $1 == "===" && $3 == name; next } inside { said[n++] = substr($0, 1, 500) }
		END { for (i = 0; i < n; i++) if (i < 20 || i >= n - 20) print said[i] }' $log
done | tee bin/lab-failures.log
exit 1
