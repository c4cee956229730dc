#!/bin/sh
# usage: notices.sh OS/ARCH...
# Prints the licence of each module in the seeds for these platforms and in the agent. A module without one is an error.
set -eu
export LC_ALL=C

format='{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}'
modules=$(GOOS=linux go list -deps -tags grpcnotrace -f "$format" ./cmd/sealer-agent)
for platform; do
	modules="$modules
$(GOOS=${platform%/*} GOARCH=${platform#*/} go list -deps -f "$format" ./cmd/sealer-seed)"
done

cat <<END
sealer-seed and sealer-agent contain the Go modules below, unmodified. Some, such as
HashiCorp's raft and memberlist, are under the Mozilla Public License 2.0.
"go mod download MODULE@VERSION" fetches the source of each.
END
printf '%s\n' "std $(go env GOVERSION) $(go env GOROOT)" "$modules" | sort -u | while read -r path version dir; do
	[ -n "$path" ] || continue
	texts=$(find "$dir/" -maxdepth 1 -type f ! -name '*.go' \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -iname 'patents*' \) | sort)
	[ -n "$texts" ] || { echo "$path has no licence file" >&2; exit 1; }
	printf '\n======== %s@%s\n\n' "$path" "$version"
	echo "$texts" | while read -r text; do cat "$text"; done
done
