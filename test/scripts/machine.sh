#!/bin/sh
# Names all that keeps this machine from running the end-to-end tests, before anything slow starts.
# The lab installs the programs that it runs: see test/lab/packages.go.
set -eu

lacks=
lack() { lacks="$lacks
  - $1"; }

[ "$(id -u)" = 0 ] || lack "root: the lab makes a network namespace and runs a Docker engine"
[ "$(uname -sm)" = "Linux x86_64" ] || lack "Linux on amd64: the lab's materials are for no other"
grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release || lack "Debian 12: the lab's hosts are made from this machine's packages"
for program in go gcc git micromamba; do
	command -v "$program" >/dev/null || lack "$program on the PATH"
done
if [ -n "$lacks" ]; then
	printf 'The end-to-end tests need:%s\n"make lint unit" needs only Go and gcc.\n' "$lacks" >&2
	exit 1
fi

# gcc only recommends the C headers, and the race detector cannot do without them.
if ! echo '#include <stdlib.h>' | gcc -E - >/dev/null 2>&1; then
	echo "installing libc6-dev" >&2
	apt-get -o DPkg::Lock::Timeout=600 update
	DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y --no-install-recommends libc6-dev
fi
