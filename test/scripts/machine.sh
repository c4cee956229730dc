#!/bin/sh
# Names all that keeps this machine from running the end-to-end tests, before anything slow starts.
# It installs what the builds need; the lab installs the programs that it runs: see test/lab/packages.go.
set -eu

lacks=
lack() { lacks="$lacks
  - $1"; }

[ "$(id -u)" = 0 ] || lack "root: the lab makes a network namespace and runs a Docker engine"
[ "$(uname -sm)" = "Linux x86_64" ] || lack "Linux on amd64: the lab's container hosts are of no other kind"
grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release || lack "Debian 12: the lab's hosts are made from this machine's packages"
if [ -n "$lacks" ]; then
	printf 'The end-to-end tests need:%s\n' "$lacks" >&2
	exit 1
fi

missing=
command -v git >/dev/null || missing="$missing git"
# Debian's gcc only recommends the C library's headers, which the race detector and runc need.
echo '#include <stdlib.h>' | gcc -E - >/dev/null 2>&1 || missing="$missing gcc libc6-dev"
if [ -n "$missing" ]; then
	echo "installing$missing" >&2
	apt-get -o DPkg::Lock::Timeout=600 update
	# shellcheck disable=SC2086 # one word for each package
	DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y --no-install-recommends $missing
fi
