package steps

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/host/hosttest"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/agent/internal/runner"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
)

const journalPath = plan.AgentDir + "/journal.json"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster is all that is beyond one host: the spec, the masters' keys, and the peers that have the image.
type cluster struct {
	spec  plan.Spec
	keys  pki.Kubernetes
	store *image.Store
	// rotation is what the state says of the keys.
	rotation fsm.Keys
}

func (c *cluster) Credential(_ context.Context, request *api.CredentialRequest) (string, error) {
	keys, err := c.keys.Under(plan.Trusted{plan.KubernetesCA: {request.GetSigner()}})
	if err != nil {
		return "", err
	}
	if c.spec.CheckCredentials {
		return keys.IssueNode("node", request.GetPublicKey(), plan.HostGroupPrefix+"m1", plan.HostGroupPrefix+"w1")
	}
	return keys.IssueNode("node", request.GetPublicKey())
}

func (c *cluster) CAs(context.Context) (pki.Kubernetes, error) { return c.keys, nil }

func (c *cluster) Image(_ context.Context, digest image.Digest) (*image.Image, error) {
	return c.store.Image(digest)
}

func (*cluster) Fetch(context.Context, *image.Image, []image.Blob) error { return nil }

// node is one host of a cluster with the master m1 and the worker w1. Its tests run in a synctest bubble, where waiting takes no time.
type node struct {
	*cluster
	*hosttest.Machine
	t     *testing.T
	agent *Executor
	plan  plan.Plan
	// asked lists the permits that steps have asked for. refusal is the answer to each, and renewals that to a renewal.
	asked             []string
	refusal, renewals error
}

func newNode(t *testing.T, name string) *node {
	store, err := image.Open(t.TempDir())
	must(t, err)
	keys, err := pki.NewKubernetes()
	must(t, err)
	img, facts := imagetest.New(t, store, 1), plan.Facts{Arch: "arm64", CgroupDriver: "systemd"}
	n := &node{t: t, Machine: hosttest.New(t, name), cluster: &cluster{store: store, keys: keys, spec: plan.Spec{
		Name: "test", Image: img.Describe("kubernetes:v1.34.3"),
		Network: plan.Network{
			PodCIDR: netip.MustParsePrefix("100.64.0.0/10"), SvcCIDR: netip.MustParsePrefix("10.96.0.0/22"), Plugin: plan.PluginFlannel,
		},
		Hosts: []plan.Host{
			{ID: "m1", NodeName: "m1", Role: plan.Master, Address: "192.0.2.1", IP: netip.MustParseAddr("192.0.2.1"), Facts: facts, First: true},
			{ID: "w1", NodeName: "w1", Role: plan.Worker, Address: "192.0.2.2", IP: netip.MustParseAddr("192.0.2.2"), Facts: facts},
		},
	}}}
	for _, c := range img.Containers(facts.Arch, plan.Master) {
		n.Registry[c.Reference] = string(c.ID())
	}
	n.restartAgent()
	// This is what `sealer-agent install` leaves.
	n.note(func(e *journal.Entries) {
		e.Owned[plan.AgentDir], e.Owned[plan.AgentBinary] = journal.Whole, journal.Whole
	})
	return n
}

// restartAgent leaves the agent only what is on disk.
func (n *node) restartAgent() {
	entries, err := journal.Open(n.Path(journalPath))
	must(n.t, err)
	n.agent = &Executor{
		Host: host.New(n.Machine.Machine(), entries), Probes: n.Machine, Etcd: n.Machine,
		Store: n.store, Fetcher: n.cluster, Masters: n.cluster, RemoveProxyRules: n.RemoveProxyRules,
	}
	n.asked, n.Changes = nil, nil
}

func (n *node) clone() *node {
	clone := *n
	clone.Machine = n.Clone()
	clone.restartAgent()
	return &clone
}

func (n *node) journal() journal.Entries { return n.agent.Host.Journal.Read() }

func (n *node) note(change func(*journal.Entries)) { must(n.t, n.agent.Host.Journal.Write(change)) }

// replan takes the next generation's plan from the real planner. While founding, that of a master ends with await-api.
func (n *node) replan(bootstrap bool) {
	var state fsm.State
	commit := func(changes ...fsm.Change) {
		for _, change := range changes {
			var err error
			state, err = state.Apply(change)
			must(n.t, err)
		}
	}
	commit(fsm.Bootstrap("ours"), fsm.SetSpec{Spec: n.spec})
	commit(fsm.OpenPKI{KubernetesCA: n.keys.CA.Cert})
	state.Keys = n.rotation
	if !bootstrap {
		commit(fsm.RecordEtcd{ClusterID: 7, MemberIDs: map[string]uint64{"m1": 1}}, fsm.OpenAPI(true))
	}
	commit(planner.NewDesired(state).Decide(planner.Observed{Now: time.Now(), Leader: "m1", Raft: map[string]bool{"m1": true}}).Changes...)
	generation := n.plan.Stamp.Generation + 1
	n.plan = state.Plans[n.NodeName]
	n.plan.Stamp.Generation = generation
}

// step finds one of the plan's.
func (n *node) step(kind plan.StepKind) *plan.Step { return &n.plan.Steps[n.indexOf(kind)] }

// editInput changes the input of one of the plan's steps.
func editInput[I any](n *node, kind plan.StepKind, edit func(*I)) {
	input := n.step(kind).Input.(I)
	edit(&input)
	n.step(kind).Input = input
}

func (n *node) planMember(incarnation uint64) {
	editInput(n, plan.WriteControlPlane, func(in *plan.ControlPlaneInput) { in.Etcd.Incarnation = incarnation })
}

func (n *node) indexOf(kind plan.StepKind) int {
	i := slices.IndexFunc(n.plan.Steps, func(s plan.Step) bool { return s.Kind == kind })
	if i < 0 {
		n.t.Fatalf("the plan has no %s", kind)
	}
	return i
}

// pass runs these steps once, up to the first that fails.
func (n *node) pass(steps ...plan.Step) error {
	permit := func(answer error) runner.Permit {
		return func(act string, cause ...string) error {
			n.asked = append(n.asked, strings.Join(append([]string{act}, cause...), ", as "))
			return answer
		}
	}
	for _, step := range steps {
		if err := n.agent.Execute(
			n.t.Context(),
			n.plan,
			step,
			runner.Permits{Change: permit(n.refusal), Renewal: permit(n.renewals)},
		); err != nil {
			return fmt.Errorf("%s: %w", step.Kind, err)
		}
	}
	return nil
}

// try passes over the steps again while one of them waits, as the runner does.
func (n *node) try(steps ...plan.Step) (err error) {
	for range 5 {
		if err = n.pass(steps...); !errors.As(err, new(runner.Waiting)) {
			break
		}
	}
	return err
}

// converge runs the whole plan, and notes that as the runner does.
func (n *node) converge() *node {
	n.t.Helper()
	must(n.t, n.try(n.plan.Steps...))
	if n.plan.Awaits == "" {
		n.note(func(e *journal.Entries) {
			e.AppliedGeneration, e.AppliedCore = n.plan.Stamp.Generation, n.plan.Image.Core
		})
	}
	return n
}

// wantError runs the whole plan, which must fail with these words.
func (n *node) wantError(words string) error {
	n.t.Helper()
	err := n.try(n.plan.Steps...)
	if err == nil || !strings.Contains(err.Error(), words) {
		n.t.Errorf("got %v, want an error with %q", err, words)
	}
	return err
}

// wantChanges fails unless the changes that start with a verb are exactly these.
func (n *node) wantChanges(verb string, want ...string) {
	n.t.Helper()
	var got []string
	for _, change := range n.Changes {
		if rest, found := strings.CutPrefix(change, verb+" "); found {
			got = append(got, rest)
		}
	}
	if !slices.Equal(got, want) {
		n.t.Errorf("did %s %q, want %q", verb, got, want)
	}
}

func installed(t *testing.T, name string) *node {
	n := newNode(t, name)
	if name == "m1" {
		n.replan(true)
		n.converge()
	}
	n.replan(false)
	n.converge().restartAgent()
	return n
}

var asideTime = regexp.MustCompile(`aside-[0-9T.]*Z`)

// summary leaves out keys and certificates, and gives a program as its digest.
func summary(content string) string {
	if strings.ContainsRune(content, 0) {
		return string(image.DigestOf([]byte(content)))
	}
	for _, secret := range [][2]string{{"-----BEGIN", "-----"}, {"certificate-authority-data", "\n"}, {`secret: "`, `"`}} {
		if before, rest, found := strings.Cut(content, secret[0]); found {
			content = before + "(credentials)" + rest[strings.LastIndex(rest, secret[1])+len(secret[1]):]
		}
	}
	return strings.TrimSuffix(content, "\n")
}

// describe gives the files, services, pods and images of the machine, less what is random.
func (n *node) describe() string {
	var text strings.Builder
	n.Walk(func(path string, mode fs.FileMode) {
		if strings.HasPrefix(path, journalPath) {
			return
		}
		fmt.Fprintln(&text, "===", mode, asideTime.ReplaceAllString(path, "aside-TIME"), n.LinkTarget(path))
		if !mode.IsRegular() {
			return
		}
		fmt.Fprintln(&text, summary(n.Text(path)))
	})
	// Any question has the kubelet start its static pods.
	_, _ = n.agent.Host.Runtime.Images(n.t.Context())
	fmt.Fprintln(&text, "=== services", slices.Sorted(maps.Keys(n.Units)))
	fmt.Fprintln(&text, "=== pods", slices.Sorted(maps.Keys(n.Pods)))
	fmt.Fprintln(&text, "=== images", slices.Sorted(maps.Keys(n.Images)))
	return strings.ReplaceAll(text.String(), " \n", "\n")
}
