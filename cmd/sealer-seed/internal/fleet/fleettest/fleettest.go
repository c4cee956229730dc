// Package fleettest has stand-ins on loopback for a cluster's hosts and its cloud. They start no process.
package fleettest

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/progress"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/ssh/sshtest"
)

// New opens a fleet for the bare-metal cluster demo, and gives what it tells the operator. It keeps the test from the user's SSH files.
func New(t *testing.T) (*fleet.Fleet, *strings.Builder) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "")
	notes := &strings.Builder{}
	f, err := fleet.Open(fleet.Config{
		File: &clusterfile.File{Name: "demo", Provider: clusterfile.BareMetal},
		Dir:  t.TempDir(), Home: t.TempDir(), Progress: progress.New(notes),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f, notes
}

// Machine logs in with "password" at an address on loopback, which has the port.
func Machine(t *testing.T, name string, role plan.Role, address string) (m providers.Machine) {
	at := netip.MustParseAddrPort(address)
	m.Name, m.Role, m.Address, m.KnownHosts = name, role, at.Addr().String(), filepath.Join(t.TempDir(), "known_hosts")
	m.SSH = clusterfile.SSH{Port: int(at.Port()), Passwd: clusterfile.Secret{Text: "password"}}
	return m
}

// Host is a member of demo that has been probed, and that the Clusterfile lists in its role.
type Host struct {
	*fleet.Host
	Daemon *Daemon
}

// NewHost makes a host that is named by its address in the cluster. That address is never dialled.
func NewHost(t *testing.T, role plan.Role, address string) Host {
	key := pki.NewKeyPair()
	daemon, server := &Daemon{PublicKey: key.Public}, grpc.NewServer()
	api.RegisterHostServer(server, daemon)
	api.RegisterClusterServer(server, daemon)
	pipe := Serve(t, server)
	login := sshtest.New(t, "password", func(command string, stdio io.ReadWriter, stderr io.Writer) int {
		if strings.HasPrefix(command, plan.AgentBinary+" pipe") {
			pipe(stdio)
			return 0
		}
		input, _ := io.ReadAll(stdio)
		output, failure := daemon.Answer(command, input)
		fmt.Fprint(stdio, output)
		fmt.Fprint(stderr, failure)
		return min(len(failure), 1)
	})
	f, _ := New(t)
	h := Host{f.Host(Machine(t, address, role, login.Address)), daemon}
	h.InternalAddress = netip.MustParseAddr(address)
	h.Entry = plan.Host{Role: role, Address: address, IP: h.InternalAddress}
	h.Info = api.AgentInfo{ClusterID: "c", ClusterName: "demo", Running: true, Format: release.Format}
	h.SetID(pki.AgentID(key.Public))
	return h.Replies("", "no such command")
}

// SetID gives the agent another ID than that of its key.
func (h Host) SetID(id string) { h.Daemon.ID, h.Entry.ID, h.Info.AgentID = id, id, id }

// Replies has every command print the output and, with a failure, that on its standard error as it exits with 1.
func (h Host) Replies(output, failure string) Host {
	h.Daemon.Answer = func(string, []byte) (string, string) { return output, failure }
	return h
}

// Probed is what a probe reads from a host with this agent.
func Probed(info api.AgentInfo) string { return "Linux x86_64\n" + string(api.Encode(info)) }

// Hosts lists them as a provider would.
func Hosts(some ...Host) (hosts fleet.Hosts) {
	for _, h := range some {
		hosts = append(hosts, h.Host)
	}
	return hosts
}

// MemberListAt is demo's member list at a generation.
func MemberListAt(generation uint64, hosts ...plan.Host) pki.MemberList {
	return pki.NewMemberList(plan.Stamp{ClusterID: "c", Epoch: 1, Generation: generation}, hosts)
}

// Serve runs a server until the test ends, and gives the stand-in for `sealer-agent pipe` that leads to it.
func Serve(t *testing.T, server *grpc.Server) (pipe func(stdio io.ReadWriter)) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return func(stdio io.ReadWriter) {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(conn, stdio)
			conn.Close()
		}()
		_, _ = io.Copy(stdio, conn)
	}
}

// WantError fails the test unless the error has the words, or is nil where they are empty.
func WantError(t *testing.T, what string, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || (err != nil && !strings.Contains(err.Error(), words)) {
		t.Errorf("%s: got %v, want %q", what, err, words)
	}
}
