# The deb and the rpm. dist.sh runs nfpm in the directory of one platform's archive.
name: sealer-seed
arch: ${ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
section: admin
maintainer: The sealer-seed project
description: Turns a Clusterfile into a Kubernetes cluster that looks after itself
license: Apache-2.0
rpm:
  buildhost: reproducible
contents:
  - {src: sealer-seed, dst: /usr/bin/sealer-seed}
  - {src: LICENSE, dst: /usr/share/doc/sealer-seed/copyright}
  - {src: THIRD-PARTY-NOTICES.txt, dst: /usr/share/doc/sealer-seed/THIRD-PARTY-NOTICES.txt}
  - {src: completions/sealer-seed.bash, dst: /usr/share/bash-completion/completions/sealer-seed}
  - {src: completions/sealer-seed.fish, dst: /usr/share/fish/vendor_completions.d/sealer-seed.fish}
  - {src: completions/sealer-seed.zsh, dst: /usr/share/zsh/vendor-completions/_sealer-seed, packager: deb}
  - {src: completions/sealer-seed.zsh, dst: /usr/share/zsh/site-functions/_sealer-seed, packager: rpm}
