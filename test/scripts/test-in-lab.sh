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
# Packages share one engine, so they take turns. That also makes go test print as it goes.
GOPROXY=off bin/lab run -- go test -tags "$tags" -vet=off -p 1 -count=1 -timeout "$timeout" -v -run "$regex" "$@"
