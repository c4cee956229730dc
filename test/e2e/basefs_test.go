//go:build e2e

package e2e

import (
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/sealer-seed/sealer/test/lab"
	"github.com/sealer-seed/sealer/test/lab/materials"
)

// packAsSealer puts Kubernetes into dir as sealer's images have it, with its container images under a prefix, and busybox as acme/web:1.
// The image's registry is the storage of a real one. The laptop gets the mirror from which a conversion fetches the rest.
func (s *site) packAsSealer(t *testing.T, set *materials.Set, dir, prefix, coreDNS, pause string) {
	mirror, storage := s.useMirror(t, set).Registry(), t.TempDir()
	registry := startRegistry(t, storage, 5005, false)
	copies := map[string]string{
		prefix + "etcd:" + set.EtcdTag:                         "etcd:" + set.EtcdTag,
		prefix + "coredns:" + strings.TrimPrefix(coreDNS, "v"): "coredns/coredns:" + coreDNS,
		prefix + "pause:" + pause:                              "pause:" + pause,
		"acme/web:1":                                           "library/busybox:lab",
	}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"} {
		copies[prefix+name+":"+set.Kubernetes] = name + ":" + set.Kubernetes
	}
	login := crane.WithAuth(&authn.Basic{Username: lab.User, Password: lab.Password})
	for to, from := range copies {
		check(t, crane.Copy(mirror+"/"+from, registry+"/"+to, crane.Insecure, login))
	}
	for name, program := range set.Binaries {
		local(t, "install", "-D", program.Path, filepath.Join(dir, "bin", name))
	}
	local(t, "cp", "-r", filepath.Join(storage, "data"), filepath.Join(dir, "registry"))
}

// basefsExtension describes a shell app that is the pod network, as in sealer's official image, and two that people add to it.
const basefsExtension = `{
  "type": "kube-installer",
  "applications": [
    {"name": "calico", "type": "shell", "files": ["calico.sh"], "version": "v1"},
    {"name": "shop", "type": "helm", "files": ["shop"], "version": "v1"},
    {"name": "siteNotes", "cmds": ["kubectl", "apply", "-f", "notes.yaml"], "version": "v1"}
  ],
  "launch": {"app_names": ["calico", "shop", "siteNotes"]},
  "labels": {"cluster.alpha.sealer.io/cluster-runtime-type": "kubernetes", "cluster.alpha.sealer.io/kube-cni-calico": "true"}
}`

// basefsFiles have no Calico. The script hands the Installation's pool to a DaemonSet, which writes a bridge's configuration from it.
var basefsFiles = map[string]string{
	"application/apps/calico/calico.sh": `set -e
echo ran >>/var/tmp/network
kubectl apply -f applications/operator.yaml
until kubectl apply -f applications/custom-resources.yaml; do sleep 1; done
pool=$(kubectl get installation default -o 'jsonpath={.spec.calicoNetwork.ipPools[0].cidr}')
kubectl create configmap pool --from-literal "POOL=$pool"
`,
	"applications/custom-resources.yaml": `apiVersion: operator.tigera.io/v1
kind: Installation
metadata: {name: default}
spec:
  calicoNetwork:
    ipPools:
    - blockSize: 26
      cidr: 100.64.0.0/10
`,
	"applications/operator.yaml": `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: installations.operator.tigera.io}
spec:
  group: operator.tigera.io
  scope: Cluster
  names: {kind: Installation, plural: installations}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network}
spec:
  selector: {matchLabels: {app: network}}
  template:
    metadata: {labels: {app: network}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d}}]
      containers:
      - name: configure
        image: sea.hub:5000/acme/web:1
        envFrom: [{configMapRef: {name: pool}}]
        volumeMounts: [{name: cni, mountPath: /cni}]
        command:
        - sh
        - -ec
        - |
          echo '{"cniVersion": "0.4.0", "name": "pool", "plugins": [{"type": "bridge", "bridge": "pool0", "isDefaultGateway": true,
            "ipam": {"type": "host-local", "subnet": "'$POOL'"}}]}' >/cni/new
          mv /cni/new /cni/10-pool.conflist
          exec sleep 86400
`,
	"application/apps/shop/Chart.yaml":         "{apiVersion: v2, name: shop, version: 1.0.0}",
	"application/apps/shop/values.yaml":        "greeting: charted",
	"application/apps/shop/templates/web.yaml": webAppOf("shop", "quay.io/acme/web:1", "{{ .Values.greeting }}"),
	"application/apps/siteNotes/notes.yaml":    "{apiVersion: v1, kind: ConfigMap, metadata: {name: notes}}",
}

// saveBasefs writes what `sealer save` would from 0.9 on: an OCI archive.
func (s *site) saveBasefs(t *testing.T, archive string) {
	files, layout := filepath.Join(s.dir, "rootfs"), filepath.Join(s.dir, "layout")
	s.packAsSealer(t, gather(t, kubernetes), files, "", labImage.CoreDNSTag, labImage.PauseTag)
	for name, text := range basefsFiles {
		s.write(t, "rootfs/"+name, text)
	}
	s.write(t, "layout/oci-layout", `{"imageLayoutVersion": "1.0.0"}`)
	blob := func(mediaType, content string) oci.Descriptor {
		d := digest.FromString(content)
		s.write(t, "layout/blobs/sha256/"+d.Encoded(), content)
		return oci.Descriptor{MediaType: mediaType, Digest: d, Size: int64(len(content))}
	}
	asJSON := func(value any) string {
		text, err := json.Marshal(value)
		check(t, err)
		return string(text)
	}
	layerPath := filepath.Join(s.dir, "layer.tar")
	local(t, "tar", "-C", files, "-cf", layerPath, ".")
	layer, err := os.ReadFile(layerPath)
	check(t, err)
	version := specs.Versioned{SchemaVersion: 2}
	manifest := blob(oci.MediaTypeImageManifest, asJSON(oci.Manifest{
		Versioned:   version,
		Config:      blob(oci.MediaTypeImageConfig, `{"architecture": "amd64", "os": "linux"}`),
		Layers:      []oci.Descriptor{blob(oci.MediaTypeImageLayer, string(layer))},
		Annotations: map[string]string{"sealer.image.extension": basefsExtension},
	}))
	s.write(t, "layout/index.json", asJSON(oci.Index{Versioned: version, Manifests: []oci.Descriptor{manifest}}))
	local(t, "tar", "-C", layout, "-cf", filepath.Join(s.dir, archive), ".")
	local(t, "rm", "-r", files, layout, layerPath)
}

func TestSealersBaseImageGetsItsPodNetwork(t *testing.T) {
	runAs(t, &smallCluster)
	s := newSite(t, "basefs", 1, 0)
	master, podCIDR := s.masters[0], netip.MustParsePrefix("10.244.0.0/16")
	s.ownStore(t)
	s.saveBasefs(t, "sealer.tar")
	declare := func(image string) {
		s.declare(t, "image: "+image, "network: {podCIDR: "+podCIDR.String()+"}",
			"masters: {schedulable: true, ipList: ["+addresses(s.masters)+"]}")
	}

	stage(t, "it is converted, and its apps run", func(t *testing.T) {
		s.seed(t, "load", "-i", "sealer.tar", "-t", "basefs:1")
		declare("basefs:1")
		s.expect(t, 0, apply, "Calico's pool in the image's applications/custom-resources.yaml")
		sh(t, master, "kubectl wait --for condition=Ready --timeout 0s node --all && kubectl get configmap notes")
		wantAnswer(t, master, "shop", "charted")
		address, err := netip.ParseAddr(sh(t, master, "kubectl get pod -l app=shop -o 'jsonpath={.items[0].status.podIP}'"))
		if err != nil || !podCIDR.Contains(address) {
			t.Errorf("the pod has the address %s, want one in %s: %v", address, podCIDR, err)
		}
	})
	stage(t, "an image of apps alone is put on the cluster", func(t *testing.T) {
		s.write(t, "Kubefile", "FROM scratch\nAPP extra local://deploy\nLAUNCH [\"extra\"]\n")
		s.write(t, "deploy/extra.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}")
		s.seed(t, "build", "-t", "extra:1")
		declare("extra:1")
		s.expect(t, 2, apply, "sealer-seed merge")
		s.seed(t, "merge", "basefs:1", "extra:1", "-t", "site:1")
		declare("site:1")
		s.seed(t, apply...)
		wantOutput(t, master, "kubectl get configmap extra -o name | xargs; cat /var/tmp/network", "configmap/extra\nran")
	})
}
