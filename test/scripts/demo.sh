#!/bin/sh
# Brings up examples/container.yaml with bin/sealer-seed, and says how to reach it and remove it.
set -eu

clusterfile=examples/container.yaml
kubeconfig=bin/demo.kubeconfig
name=$(sed -n 's/^  name: //p' $clusterfile)
kubernetes=$(sed -n 's/^  image: kubernetes://p' $clusterfile)

suits_lab() { [ "$(uname -sm)" = "Linux x86_64" ] && grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; }

# enter goes before every command that must reach the engine or the cluster.
if docker version >/dev/null 2>&1; then
	enter=
elif suits_lab && [ "$(id -u)" = 0 ]; then
	enter='bin/lab run -- '
else
	echo 'No Docker engine answers "docker version". Start one, or run "make demo" as root on Debian 12 (amd64), where it starts its own.' >&2
	exit 1
fi

# apply would build the image itself, but upstream cannot be reached from inside the lab, nor from every machine.
if ! bin/sealer-seed images | grep -q "^kubernetes:$kubernetes " &&
	! bin/sealer-seed build --kubernetes "$kubernetes" --arch "$(go env GOARCH)"; then
	suits_lab || exit 1
	echo "Building Kubernetes from its Go modules instead, which takes a quarter of an hour on two cores." >&2
	make --no-print-directory --assume-old=build image KUBERNETES="$kubernetes"
fi
[ -z "$enter" ] || make --no-print-directory lab

seed="${enter}bin/sealer-seed"
kubectl="${enter}docker exec -i $name-master-1 kubectl --kubeconfig /etc/kubernetes/admin.conf"

$seed apply -f $clusterfile
rm -f $kubeconfig
(umask 077 && $seed kubeconfig -f $clusterfile >$kubeconfig)
echo
$kubectl get nodes </dev/null

cat <<END

The cluster $name is running. Run these${enter:+ as root} in $PWD.

Reach it with the master's kubectl:
  $kubectl get pods -A
END
if command -v kubectl >/dev/null; then
	cat <<END
or with your own:
  ${enter}kubectl --kubeconfig $kubeconfig get pods -A
END
else
	echo "A kubectl of your own takes --kubeconfig $kubeconfig${enter:+, and \"${enter% }\" before it}."
fi
cat <<END

See its hosts:
  $seed status -f $clusterfile

Remove it:
  $seed delete -f $clusterfile --yes
END
[ -z "$enter" ] || echo "  bin/lab down"
