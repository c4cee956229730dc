#!/bin/sh
# usage: dist.sh OS/ARCH...
# Fills dist/ for `make dist`, which sets VERSION, LDFLAGS and NFPM. The same commit and toolchain give the same bytes.
set -eu
umask 022
export LC_ALL=C TZ=UTC SOURCE_DATE_EPOCH="${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}"
: "${SOURCE_DATE_EPOCH:?outside a git checkout, set it to the time of the release}"

# deb and rpm want a version that starts with a digit. A commit after a tag sorts after that tag.
case $VERSION in
v[0-9]*) PACKAGE_VERSION=${VERSION#v} ;;
*) PACKAGE_VERSION=0~$VERSION ;;
esac
PACKAGE_VERSION=$(echo "$PACKAGE_VERSION" | sed -E 's/-(alpha|beta|rc)/~\1/; s/-/+/g')
export PACKAGE_VERSION

rm -rf dist
common=dist/work/common
mkdir -p $common/completions
cp LICENSE README.md $common
cp -R docs examples ARCHITECTURE.md $common
packaging/dist/notices.sh "$@" >$common/THIRD-PARTY-NOTICES.txt
go build -o dist/work/ ./cmd/sealer-seed
for shell in bash zsh fish; do
	dist/work/sealer-seed completion $shell >$common/completions/sealer-seed.$shell
done

for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=sealer-seed_${VERSION}_${os}_$arch
	echo "packing $name"
	cp -R $common "dist/work/$name"
	GOOS=$os GOARCH=$arch go build -tags embedagents -ldflags "$LDFLAGS" -o "dist/work/$name/" ./cmd/sealer-seed
	chmod -R u=rwX,go=rX "dist/work/$name"
	find "dist/work/$name" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
	if [ "$os" = windows ]; then
		(cd dist/work && find "$name" -type f | sort | zip -qX "../$name.zip" -@)
	else
		tar -C dist/work --sort=name --format=gnu --owner=0 --group=0 --numeric-owner -I 'gzip -n' -cf "dist/$name.tar.gz" "$name"
	fi
	[ "$os" = linux ] || continue
	for format in deb rpm; do
		(cd "dist/work/$name" && ARCH=$arch "$NFPM" package --config ../../../packaging/dist/nfpm.yaml --packager $format --target "../../$name.$format" >/dev/null)
	done
done

mv $common/THIRD-PARTY-NOTICES.txt dist
rm -r dist/work
cd dist
sha256sum -- * | tee ../bin/SHA256SUMS
mv ../bin/SHA256SUMS .
