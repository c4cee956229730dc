package cli_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/cli"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/ssh/sshtest"
)

var onlyMaster = []plan.Host{{ID: "m1", NodeName: "m1", Role: plan.Master, Address: "192.0.2.1", IP: netip.MustParseAddr("192.0.2.1")}}

// prodAgent is an agent of the cluster prod.
type prodAgent struct {
	api.UnimplementedHostServer
	api.UnimplementedClusterServer
}

func (prodAgent) Describe(context.Context, *api.DescribeRequest) (*api.DescribeResponse, error) {
	return &api.DescribeResponse{ClusterName: "prod"}, nil
}

func (prodAgent) Kubeconfig(context.Context, *api.KubeconfigRequest) (*api.KubeconfigResponse, error) {
	return &api.KubeconfigResponse{Cert: []byte("the admin's certificate")}, nil
}

func (prodAgent) View(context.Context, *api.ViewRequest) (*api.ViewResponse, error) {
	return &api.ViewResponse{SpecJson: api.Encode(plan.Spec{Name: "prod", Hosts: onlyMaster})}, nil
}

// prodHost answers the seed's probe, and pipes to a prodAgent.
func prodHost(t *testing.T, id, password string) *sshtest.Host {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	server := grpc.NewServer()
	api.RegisterHostServer(server, prodAgent{})
	api.RegisterClusterServer(server, prodAgent{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	memberList := pki.NewMemberList(plan.Stamp{ClusterID: "c", Generation: 1}, onlyMaster)
	return sshtest.New(t, password, func(command string, stdio io.ReadWriter, _ io.Writer) int {
		if !strings.HasPrefix(command, plan.AgentBinary+" pipe") {
			fmt.Fprintf(
				stdio,
				"Linux x86_64\n%s",
				api.Encode(
					api.AgentInfo{ClusterID: "c", ClusterName: "prod", AgentID: id, Running: true, MemberList: memberList, Format: release.Format},
				),
			)
			return 0
		}
		agent, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			return 1
		}
		defer agent.Close()
		go func() { _, _ = io.Copy(stdio, agent) }()
		_, _ = io.Copy(agent, stdio)
		return 0
	})
}

func TestWhatTheClusterPrintsToAFileIsForItsOwnerAlone(t *testing.T) {
	laptop(t)
	clusterfile(t, "ssh: {passwd: "+secret+"}", "masters: {ipList: ['"+prodHost(t, "m1", secret).Address+"']}")
	for _, command := range []string{"kubeconfig", "get"} {
		file, err := os.Create(command)
		check(t, err)
		check(t, file.Chmod(0o644))
		var stderr strings.Builder
		code := cli.Execute([]string{command}, nil, file, &stderr)
		check(t, file.Close())
		info, err := os.Stat(command)
		check(t, err)
		if code != 0 || info.Size() == 0 || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: exit %d, %d bytes, mode %s\n%s", command, code, info.Size(), info.Mode(), &stderr)
		}
	}
}

func TestAMastersOwnPasswordReachesNoWorker(t *testing.T) {
	laptop(t)
	master, worker := prodHost(t, "m1", secret), prodHost(t, "w1", "common")
	clusterfile(t,
		"ssh: {passwd: common}", "masters: {ipList: ['"+master.Address+"']}", "nodes: {ipList: ['"+worker.Address+"']}",
		"hostOverrides: [{address: '"+master.Address+"', ssh: {passwd: "+secret+"}}]")
	seed(t, 0, "get")
	if !slices.Equal(master.Passwords(), []string{secret}) || !slices.Equal(worker.Passwords(), []string{"common"}) {
		t.Errorf("the master was sent %q, and the worker %q", master.Passwords(), worker.Passwords())
	}
}
