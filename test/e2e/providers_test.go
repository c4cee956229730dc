//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"

	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/providers/baremetal"
	"github.com/sealer-seed/sealer/providers/container"
	"github.com/sealer-seed/sealer/providers/providertest"
	"github.com/sealer-seed/sealer/test/lab"
	"github.com/sealer-seed/sealer/transport/ssh"
)

func TestProviderBareMetalConforms(t *testing.T) {
	hosts := labHosts(t, "prov-metal", 2)
	t.Setenv("PROV_PASSWORD", lab.Password)
	providertest.Run(t, providertest.Subject{
		New: func(*testing.T) providers.Provider { return baremetal.New() },
		File: parseSpec(t, "prov-metal", fmt.Sprintf(`
  provider: BAREMETAL
  ssh: {user: %s, passwd: {fromEnv: PROV_PASSWORD}}
  nodes: {ipList: [%s]}
  masters: {ipList: [%s]}`, lab.User, hosts[0].IP, hosts[1].IP)),
		Login: machineID,
	})
}

func TestProviderContainerConforms(t *testing.T) {
	file := parseSpec(t, "prov-suite", `
  provider: CONTAINER
  masters: {count: 1}
  nodes: {count: 2}`)
	containerProvider(t, file)
	providertest.Run(t, providertest.Subject{
		New: func(t *testing.T) providers.Provider {
			provider, err := container.New(t.TempDir(), func(string) {})
			check(t, err)
			return provider
		},
		File: file, MakesHosts: true, Login: machineID,
	})
}

func parseSpec(t *testing.T, name, spec string) *clusterfile.File {
	t.Helper()
	file, err := clusterfile.Parse(
		name,
		[]byte("apiVersion: sealer.aliyun.com/v1alpha1\nkind: Cluster\nmetadata: {name: "+name+"}\nspec:\n  image: kubernetes:"+kubernetes+spec),
	)
	check(t, err)
	return file
}

// runOverSSH logs in with nothing but what the machine says, and runs a script as that user.
func runOverSSH(t *testing.T, m providers.Machine, script string) string {
	t.Helper()
	config := &gossh.ClientConfig{User: m.SSH.User, HostKeyCallback: gossh.InsecureIgnoreHostKey()}
	if m.KnownHosts != "" {
		var err error
		config.HostKeyCallback, err = knownhosts.New(m.KnownHosts)
		check(t, err)
	}
	config.Auth = []gossh.AuthMethod{gossh.Password(m.SSH.Passwd.Text + os.Getenv(m.SSH.Passwd.FromEnv))}
	if m.SSH.PK != "" {
		key, err := os.ReadFile(m.SSH.PK)
		check(t, err)
		signer, err := gossh.ParsePrivateKey(key)
		check(t, err)
		config.Auth = []gossh.AuthMethod{gossh.PublicKeys(signer)}
	}
	client, err := gossh.Dial("tcp", net.JoinHostPort(m.Address, strconv.Itoa(max(m.SSH.Port, 22))), config)
	check(t, err)
	defer client.Close()
	session, err := client.NewSession()
	check(t, err)
	out, err := session.CombinedOutput("set -e; " + script)
	if err != nil {
		t.Fatalf("%s: %s: %v\n%s", m.Name, script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func machineID(t *testing.T, m providers.Machine) string {
	t.Helper()
	return runOverSSH(t, m, "cat /etc/machine-id")
}

func targetOf(m providers.Machine) ssh.Target {
	target := ssh.Target{Address: m.Address, SSH: m.SSH, KnownHosts: m.KnownHosts}
	if m.Via != nil {
		target.Via = new(targetOf(*m.Via))
	}
	return target
}
