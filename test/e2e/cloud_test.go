//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/providers/alicloud"
	"github.com/sealer-seed/sealer/providers/alicloud/cloud"
	"github.com/sealer-seed/sealer/providers/providertest"
	standin "github.com/sealer-seed/sealer/test/standin/alicloud"
	"github.com/sealer-seed/sealer/transport/ssh"
)

func TestProviderAliCloudConforms(t *testing.T) {
	account := newCloud(t, "prov-cloud")
	for _, variable := range account.env(t) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(account.ca))
	options := cloud.Options{
		Note:      func(string) {},
		Tick:      50 * time.Millisecond,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
	}
	file := parseSpec(t, "prov-cloud", `
  provider: ALI_CLOUD
  ssh: {passwd: "Str0ng'enough"}
  alicloud: {allowFrom: [192.0.2.0/24]}
  masters: {count: 1}
  nodes: {count: 2}`)
	providertest.Run(t, providertest.Subject{
		New: func(t *testing.T) providers.Provider {
			provider, err := alicloud.New(file, t.TempDir(), "", options)
			check(t, err)
			return provider
		},
		File: file, MakesHosts: true, Login: cloudMachineID,
	})
}

// cloudMachineID logs in as the seed does: through the public host, once the first boot has got that far.
func cloudMachineID(t *testing.T, m providers.Machine) string {
	var id []byte
	eventually(t, m.Name+" lets root in", func() error {
		dialer := ssh.NewDialer("")
		defer dialer.Close()
		host, err := dialer.Dial(t.Context(), targetOf(m))
		if err == nil {
			id, err = host.Run(t.Context(), nil, "cat", "/etc/machine-id")
		}
		return err
	})
	return string(id)
}

// cloudSite is a laptop and its account.
type cloudSite struct {
	*site
	account *labCloud
}

func newCloudSite(t *testing.T, name string) cloudSite {
	s := cloudSite{newLaptop(t, name), newCloud(t, name)}
	s.env = append(s.env, s.account.env(t)...)
	local(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(s.dir, "key"))
	t.Cleanup(func() {
		for _, name := range s.instances() {
			s.workers = append(s.workers, s.account.host(name))
		}
		s.explainFailure(t)
		check(t, os.RemoveAll(filepath.Join(sealerHome, "alicloud", name)))
	})
	return s
}

func (s cloudSite) instances() (names []string) {
	for _, r := range s.account.Resources("Instance") {
		names = append(names, r.Request.Get("InstanceName"))
	}
	return slices.Sorted(slices.Values(names))
}

func (s cloudSite) declare(t *testing.T, fields ...string) {
	s.site.declare(t, append(fields, "provider: ALI_CLOUD", "network: {podCIDR: 100.64.0.0/10, svcCIDR: 10.96.0.0/22}", "status: {}")...)
}

// awaitWorkers asks only the account and the cluster, as the laptop is gone.
func (s cloudSite) awaitWorkers(t *testing.T, count int, without string) {
	t.Helper()
	eventually(t, fmt.Sprint(count, " workers"), func() error {
		workers := slices.DeleteFunc(s.instances(), func(name string) bool { return !strings.Contains(name, "-node-") })
		ready, err := on(
			t,
			s.account.host(s.name+"-master-1"),
			`kubectl get nodes --no-headers | awk '/-node-/ { print $1 ($2 == "Ready" ? "" : "?") }'`,
		)
		if err == nil && (len(workers) != count || slices.Contains(workers, without) || !slices.Equal(strings.Fields(ready), workers)) {
			err = fmt.Errorf("the account has %v, and the cluster %q", workers, ready)
		}
		return err
	})
}

const hungryPods = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  replicas: COUNT
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: c, image: "busybox:lab", command: [sleep, 1d], resources: {requests: {cpu: CPU}}}]
`

func TestAliCloud(t *testing.T) {
	runAs(t, &smallCluster)
	s, size := newCloudSite(t, "sky"), 1
	if thorough {
		size = 3
	}
	pool := func(cpu int) string {
		return fmt.Sprintf("cpu: %d, memory: 8, count: %d, systemDisk: 100, dataDisks: [100]", cpu, size)
	}
	s.declare(t, "ssh: {pk: key, user: root}", "certSANS: [aliyun-inc.com, 10.0.0.2]", "alicloud: {ramRole: masters, replaceAfter: 5s}",
		"masters: {"+pool(4)+"}", fmt.Sprintf("nodes: {%s, autoscaling: {maxCount: %d, idleAfter: 5s}}", pool(5), size+2))
	stage(t, "counts in, a cluster out", func(t *testing.T) {
		s.expect(t, 0, []string{"plan"}, "an EIP", "make sky-node-1 as ecs.c7.2xlarge", plan.CloudServices.String())
		s.expect(t, 0, apply, "for one login")
		rules := s.account.Resources("SecurityGroup")[0].Request[standin.Rules]
		if len(rules) != 2 || slices.ContainsFunc(rules, func(rule string) bool { return !strings.Contains(rule, "/32 ") }) {
			t.Errorf("the security group has %q, and not just the seed's address", rules)
		}
		for _, node := range wantReadyNodes(t, s.client(t, ""), 2*size) {
			if netip.MustParsePrefix(node.Spec.PodCIDR).Overlaps(plan.CloudServices) {
				t.Errorf("%s has %s", node.Name, node.Spec.PodCIDR)
			}
		}
		master, worker := s.account.host("sky-master-1"), s.account.host("sky-node-1")
		wantOutput(t, worker, "findmnt -no FSTYPE /data1; e2label /var/disk0", "ext4\nin-use")
		wantOutput(t, worker, "journalctl -u ssh | awk '/Accepted/ { print $11 }' | sort -u", master.IP.String())
		if rules := sh(
			t,
			master,
			"nft list chain ip sealer metadata; nft list chain ip sealer input",
		); !strings.Contains(
			rules,
			fmt.Sprintf("ip daddr %s ip saddr != %s counter", plan.CloudMetadata, master.IP),
		) {
			t.Errorf("the master does not keep pods from the metadata service:\n%s", rules)
		}
		sh(t, master, "grep -q cluster-cidr=100.64.0.0/11 /etc/kubernetes/manifests/kube-controller-manager.yaml")
		sh(t, worker, `iptables -t nat -S FLANNEL-POSTRTG | grep -q -- '-s 100.64.0.0/11 ! -d 224.0.0.0/4 .*MASQUERADE'
			test -z "$(iptables -t nat -S | grep 100.64.0.0/10; ip route show match 100.100.0.0/16 | grep -v ^default)"`)
	})
	master := s.account.host("sky-master-1")
	stage(t, "it grows for a pod that would fit, and shrinks again", func(t *testing.T) {
		// A Node reports this machine's CPUs, so each pod takes most of one.
		for name, fill := range map[string][2]string{"fits": {fmt.Sprint(size + 1), fmt.Sprint(600*runtime.NumCPU(), "m")}, "never": {"1", "999"}} {
			sh(t, master, `echo "$1" | kubectl apply -f -`, strings.NewReplacer("NAME", name, "COUNT", fill[0], "CPU", fill[1]).Replace(hungryPods))
		}
		s.awaitWorkers(t, size+1, "")
		sh(t, master, "kubectl rollout status deployment fits --timeout 2m")
		s.expect(t, 0, apply, "unchanged")
		sh(t, master, "kubectl delete deployment fits")
		s.awaitWorkers(t, size, "")
		if made := s.account.Made()["Instance"]; made != 2*size+1 {
			t.Errorf("%d instances were made", made)
		}
	})
	if thorough {
		stage(t, "a worker that stays dead is replaced", func(t *testing.T) {
			instances := s.account.Resources("Instance")
			dead := instances[slices.IndexFunc(instances, func(r standin.Resource) bool { return strings.Contains(r.Request.Get("InstanceName"), "-node-") })]
			_, err := s.account.Do("StopInstance", "InstanceId", dead.ID)
			check(t, err)
			name := dead.Request.Get("InstanceName")
			s.awaitWorkers(t, size, name)
			disks := slices.DeleteFunc(s.account.Resources("Disk"), func(r standin.Resource) bool { return r.Request.Has("InstanceId") })
			if len(disks) != 1 {
				t.Fatalf("the disks that were kept are %+v", disks)
			}
			eventually(t, "status lists the disk", func() error {
				if r := s.try(t, "status"); !strings.Contains(r.stdout+r.stderr, disks[0].ID+" of "+name) {
					return fmt.Errorf("it says %s%s", r.stdout, r.stderr)
				}
				return nil
			})
			_, err = s.account.Do("DeleteDisk", "DiskId", disks[0].ID)
			check(t, err)
		})
	}
	s.seed(t, "delete", "--yes")
	if left := s.account.Resources(""); len(left) > 0 {
		t.Errorf("the account still has %+v", left)
	}
}
