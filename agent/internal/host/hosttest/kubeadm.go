package hosttest

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/units"
	"github.com/sealer-seed/sealer/plan"
)

// Kubeadm has the phases of `kubeadm init` that steps run. They keep, refuse and write the same files as those of 1.37.2.
// Each file that it writes is a change of its own, since kubeadm dies with the agent.
func (p programs) Kubeadm(_ context.Context, args ...string) error {
	flags := slices.Index(args, "--config")
	k := kubeadm{p.m, "kubeadm " + strings.Join(args[:flags], " "), p.m.Text(args[flags+1])}
	if k.config == "" || !k.Exists(plan.BinDir+"/kubeadm") {
		return fmt.Errorf("%s: %w", k.command, os.ErrNotExist)
	}
	switch args[2] {
	case "certs":
		return k.certs()
	case "kubeconfig":
		return k.kubeconfig(args[3])
	case "etcd":
		return k.manifests(staticPods[:1])
	case "control-plane":
		return k.manifests(staticPods[1:])
	case "kubelet-start":
		return k.kubeletStart()
	}
	return fmt.Errorf("the fake has no %s", k.command)
}

type kubeadm struct {
	*Machine
	command, config string
}

func (k kubeadm) write(path, content string, mode os.FileMode) error {
	return k.change(k.command+": write "+path, func() error {
		k.put(path, content, mode)
		k.sources[content] = k.config
		return nil
	})
}

// SourceOf gives the configuration from which kubeadm made a file as it is now, or nothing.
func (m *Machine) SourceOf(path string) string { return m.sources[m.Text(path)] }

func (k kubeadm) issue(name, ca string) (cert, key string, _ error) {
	pair := pki.NewKeyPair()
	base := plan.PKIDir + "/" + ca
	signer := pki.Kubernetes{CA: pki.CA{Cert: k.Text(base + ".crt"), Key: k.Text(base + ".key")}}
	cert, err := signer.IssueUser(name, nil, 365*24*time.Hour, pair.Public)
	return cert, pair.Private, err
}

// certs keeps any certificate that it can read, even one that has expired or lacks its key.
func (k kubeadm) certs() error {
	for _, leaf := range [][2]string{
		{"apiserver", "ca"}, {"apiserver-kubelet-client", "ca"}, {"front-proxy-client", "front-proxy-ca"},
		{"etcd/server", "etcd/ca"}, {"etcd/peer", "etcd/ca"}, {"etcd/healthcheck-client", "etcd/ca"}, {"apiserver-etcd-client", "etcd/ca"},
	} {
		base := plan.PKIDir + "/" + leaf[0]
		_, err := pki.ParseCertificate(k.Text(base + ".crt"))
		if err == nil {
			continue
		}
		if k.Exists(base+".crt") || k.Exists(base+".key") {
			return fmt.Errorf("failure loading %s certificate", leaf[0])
		}
		cert, key, err := k.issue(leaf[0], leaf[1])
		if err == nil {
			err = k.write(base+".key", key, 0o600)
		}
		if err == nil {
			err = k.write(base+".crt", cert, 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (k kubeadm) kubeconfig(name string) error {
	path := plan.KubernetesDir + "/" + name + ".conf"
	if k.Exists(path) {
		_, err := clientcmd.LoadFromFile(k.Path(path))
		return err
	}
	cert, key, err := k.issue(name, "ca")
	if err != nil {
		return err
	}
	// kubeadm takes only the first certificate of a bundle.
	signer, err := pki.OwnCert(k.Text(plan.PKIDir + "/ca.crt"))
	if err != nil {
		return err
	}
	cluster := &clientcmdapi.Cluster{Server: "https://" + plan.APIProxy().String(), CertificateAuthorityData: []byte(signer)}
	config, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: []byte(cert), ClientKeyData: []byte(key)}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	return k.write(path, string(config), 0o600)
}

func (k kubeadm) manifests(components []string) error {
	for _, component := range components {
		manifest, err := k.manifest(component)
		if err == nil {
			err = k.write(manifestsDir+component+".yaml", manifest, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// servers gives the port and the paths of each static pod's liveness and readiness probes.
var servers = map[string]struct {
	scheme              corev1.URIScheme
	port                int32
	liveness, readiness string
}{
	plan.EtcdPod:              {corev1.URISchemeHTTP, 2381, "/livez", "/readyz"},
	plan.APIServerPod:         {corev1.URISchemeHTTPS, 6443, "/livez", "/readyz"},
	plan.ControllerManagerPod: {corev1.URISchemeHTTPS, 10257, "/healthz", ""},
	plan.SchedulerPod:         {corev1.URISchemeHTTPS, 10259, "/livez", "/readyz"},
}

var dataDir = regexp.MustCompile(`dataDir: (\S+)`)

// manifest has only the probes, etcd's volume, and the annotations of the agent's patch.
func (k kubeadm) manifest(component string) (string, error) {
	server := servers[component]
	probe := func(path string) *corev1.Probe {
		if path == "" {
			return nil
		}
		request := &corev1.HTTPGetAction{Scheme: server.scheme, Port: intstr.FromString("probe-port"), Path: path}
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: request}}
	}
	var pod corev1.Pod
	if err := yaml.Unmarshal([]byte(k.Text(plan.PatchesDir+"/"+component+"+strategic.json")), &pod); err != nil {
		return "", err
	}
	pod.Spec.Containers = []corev1.Container{{
		Name: component, Ports: []corev1.ContainerPort{{Name: "probe-port", ContainerPort: server.port}},
		LivenessProbe: probe(server.liveness), ReadinessProbe: probe(server.readiness),
	}}
	if component == plan.EtcdPod {
		source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: dataDir.FindStringSubmatch(k.config)[1]}}
		pod.Spec.Volumes = []corev1.Volume{{Name: "etcd-data", VolumeSource: source}}
	}
	manifest, err := yaml.Marshal(pod)
	return string(manifest), err
}

// kubeletStart stops the kubelet while it writes its files, and only warns if it does not start again.
func (k kubeadm) kubeletStart() error {
	unit := units.Kubelet.Name
	if err := (systemd{k.Machine}).Stop(context.Background(), unit); err != nil {
		return err
	}
	content := "made from " + string(image.DigestOf([]byte(k.config)))
	for _, name := range []string{"kubeadm-flags.env", "instance-config.yaml", "config.yaml"} {
		if err := k.write("/var/lib/kubelet/"+name, content, 0o644); err != nil {
			return err
		}
	}
	_ = systemd{k.Machine}.Restart(context.Background(), unit)
	return nil
}
