//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sealer-seed/sealer/test/lab"
	standin "github.com/sealer-seed/sealer/test/standin/alicloud"
)

// labCloud is the stand-in for Alibaba Cloud, with lab hosts for its instances.
type labCloud struct {
	*standin.Server
	t            *testing.T
	endpoint, ca string

	mu    sync.Mutex
	hosts map[string]*lab.Host
	// routes is by public address, and then by the private address and port.
	routes map[string]map[string]net.Listener
}

const cloudNetwork = "vpc"

// newCloud serves the API where the laptop and the hosts reach it. The role has the manual's policy.
func newCloud(t *testing.T, cluster string) *labCloud {
	holdRegistryIP(t)
	check(t, lab.RemoveHosts(t.Context(), cloudNetwork))
	c := &labCloud{Server: standin.New(), t: t, hosts: map[string]*lab.Host{}, routes: map[string]map[string]net.Listener{}}
	manual, err := os.ReadFile("../../docs/alicloud.md")
	check(t, err)
	c.RolePolicy, err = standin.PolicyIn(string(manual), cluster)
	check(t, err)
	c.Machines, c.ThrottleEvery = c, 23
	server := httptest.NewUnstartedServer(c.Server)
	check(t, server.Listener.Close())
	var key string
	c.ca, key = selfSigned(t)
	pair, err := tls.X509KeyPair([]byte(c.ca), []byte(key))
	check(t, err)
	server.Listener, err = net.Listen("tcp", registryIP+":0")
	check(t, err)
	server.TLS, c.endpoint = &tls.Config{Certificates: []tls.Certificate{pair}}, server.Listener.Addr().String()
	server.StartTLS()
	t.Cleanup(func() {
		server.Close()
		for public := range c.routes {
			c.Route(public, "", nil)
		}
		check(t, lab.RemoveHosts(context.Background(), cloudNetwork))
	})
	return c
}

// env is the laptop's.
func (c *labCloud) env(t *testing.T) []string {
	path := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(path, []byte(c.ca), 0o600))
	return []string{
		"ALIBABA_CLOUD_ACCESS_KEY_ID=" + standin.KeyID,
		"ALIBABA_CLOUD_ACCESS_KEY_SECRET=" + standin.KeySecret,
		"SEALER_ALICLOUD_ENDPOINT=" + c.endpoint,
		"SSL_CERT_FILE=" + path,
	}
}

func (c *labCloud) host(name string) *lab.Host {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.hosts[name]
}

// firstBoot does what ECS and cloud-init would. A data disk is a file, beside one that is in use already.
const firstBoot = `
password=$1 key=$2 disks=$3 ca=$4 role=$5
[ -z "$password" ] || echo "root:$password" | chpasswd
install -d -m 700 /root/.ssh && echo "$key" >/root/.ssh/authorized_keys
mkdir -p /dev/disk/by-id
mknod /dev/loop-control c 10 237
for n in $(seq 0 31); do mknod /dev/loop$n b 7 $n; done
for n in $(seq 0 $disks); do truncate -s 32M /var/disk$n && ln -s /var/disk$n /dev/disk/by-id/virtio-$n; done
mkfs.ext4 -q -L in-use /var/disk0
if [ -n "$role" ]; then
	echo "$ca" >/etc/cloud-ca.pem
	mkdir -p /etc/systemd/system/sealer-agent.service.d
	printf '[Service]\nEnvironment=SSL_CERT_FILE=/etc/cloud-ca.pem %s\n' "$role" >/etc/systemd/system/sealer-agent.service.d/role.conf
fi
cat >/var/user-data
systemd-run --quiet --unit user-data bash /var/user-data
echo -----BEGIN SSH HOST KEY KEYS-----; cat /etc/ssh/ssh_host_*_key.pub; echo -----END SSH HOST KEY KEYS-----`

func (c *labCloud) Boot(request url.Values) (console string) {
	ctx, h := c.t.Context(), &lab.Host{Name: request.Get("HostName"), IP: netip.MustParseAddr(request.Get(standin.PrivateIP))}
	c.mu.Lock()
	c.hosts[h.Name] = h
	c.mu.Unlock()
	role, disks := "", 0
	if request.Has("RamRoleName") {
		role = fmt.Sprintf(
			"ALIBABA_CLOUD_ACCESS_KEY_ID=%s ALIBABA_CLOUD_ACCESS_KEY_SECRET=%s ALIBABA_CLOUD_ECS_METADATA_DISABLED=true SEALER_ALICLOUD_ENDPOINT=%s",
			standin.RoleKeyID,
			standin.RoleKeySecret,
			c.endpoint,
		)
	}
	for request.Has(fmt.Sprintf("DataDisk.%d.Size", disks+1)) {
		disks++
	}
	_, err := lab.EnsureNetwork(ctx, cloudNetwork, netip.MustParsePrefix(request.Get("CidrBlock")))
	if err == nil {
		err = h.Boot(ctx, cloudNetwork)
	}
	if err == nil {
		userData := base64.NewDecoder(base64.StdEncoding, strings.NewReader(request.Get("UserData")))
		console, err = h.Exec(
			ctx,
			userData,
			"sh",
			"-ec",
			firstBoot,
			"sh",
			request.Get("Password"),
			request.Get("PublicKeyBody"),
			fmt.Sprint(disks),
			c.ca,
			role,
		)
	}
	c.report(err)
	return console
}

func (c *labCloud) report(err error) {
	if err != nil && c.t.Context().Err() == nil {
		c.t.Errorf("the cloud's machines: %v", err)
	}
}

func (c *labCloud) Power(name string, on bool) {
	if on {
		c.report(c.host(name).PowerOn(c.t.Context()))
	} else {
		c.report(c.host(name).PowerOff(c.t.Context()))
	}
}

func (c *labCloud) Remove(name string) { c.report(c.host(name).Remove(c.t.Context())) }

// Route listens on the public address, at the ports that the rules open to anyone. Connections
// end with the last rule for their port, or when the address moves.
func (c *labCloud) Route(public, private string, rules []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ports := map[string]string{}
	for _, rule := range rules {
		port, _, _ := strings.Cut(rule, "/")
		ports[net.JoinHostPort(private, port)] = port
	}
	routes := map[string]net.Listener{}
	for to, listener := range c.routes[public] {
		if ports[to] == "" {
			listener.Close()
		} else {
			routes[to] = listener
		}
	}
	c.routes[public] = routes
	c.report(exec.Command("ip", "address", "replace", public+"/32", "dev", "lo").Run())
	for to, port := range ports {
		if routes[to] != nil {
			continue
		}
		listener, err := net.Listen("tcp", net.JoinHostPort(public, port))
		c.report(err)
		if err == nil {
			routes[to] = listener
			go forward(listener, to)
		}
	}
}

func forward(listener net.Listener, to string) {
	for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
		defer near.Close()
		go func() {
			defer near.Close()
			far, err := net.Dial("tcp", to)
			if err != nil {
				return
			}
			go func() {
				defer far.Close()
				_, _ = io.Copy(far, near)
			}()
			_, _ = io.Copy(near, far)
		}()
	}
}
