package actions

import (
	"bytes"
	"context"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/agents"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet/fleettest"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/internal/history"
	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
	"github.com/sealer-seed/sealer/transport/ssh/sshtest"
	"github.com/sealer-seed/sealer/transport/swarm"
)

// TestMain keeps the tests from the user's SSH files, and gives the seed an agent to upload: a bare ELF header, which nothing runs.
func TestMain(m *testing.M) {
	header := elf.Header64{Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT)}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	program, programErr := binary.Append(nil, binary.LittleEndian, header)
	self, selfErr := os.Executable()
	home, homeErr := os.MkdirTemp("", "home")
	agent := filepath.Join(filepath.Dir(self), "sealer-agent")
	err := errors.Join(programErr, selfErr, homeErr, os.Setenv("HOME", home), os.Setenv("SSH_AUTH_SOCK", ""))
	if err != nil {
		panic(err)
	}
	file, err := os.OpenFile(agent, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	defer os.Remove(agent)
	if _, err := file.Write(program); errors.Join(err, file.Close()) != nil {
		panic(err)
	}
	m.Run()
}

// laptop is a seed's home, with a cluster image in its store.
type laptop struct {
	home  string
	image *image.Image
}

func newLaptop(t *testing.T) laptop {
	l := laptop{home: t.TempDir()}
	store, err := images.OpenStore(l.home, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	l.image = imagetest.New(t, store.Store, 1)
	fleettest.WantError(t, "tag the image", store.Tag("acme:1", l.image.Digest), "")
	return l
}

// site is some machines on loopback that start no process, and the cluster that they form.
// Its leader has the real state machine and review, and its masters share one real image store.
type site struct {
	laptop
	t        *testing.T
	machines []*machine

	mu    sync.Mutex
	state fsm.State
	// claimed is the member list until a spec is committed.
	claimed pki.MemberList
	// caFingerprint is that of Kubernetes' CA, and lastApply the last request to commit.
	caFingerprint string
	lastApply     *api.ApplyRequest
	// specs has each committed spec by its generation.
	specs map[uint64]plan.Spec
	// policies is the API's list of NetworkPolicies. Without one, the API is down.
	policies string
	// drift is what the leader finds.
	drift []plan.Drift
	// driftReturns means that what is mended goes again at once, and driftUnseen that the leader's looks fail.
	driftReturns, driftUnseen bool
	// revocations counts the calls of Revoke.
	revocations int
	// received counts the bytes of the image that the masters have.
	received int64
	// calls has "machine call" for each command and RPC.
	calls []string
	// onCall, where set, runs under mu before each call is answered.
	onCall func(call string)
	// cutOff makes every call fail without effect, as those of a killed seed are never made.
	cutOff bool
}

// machine is one host of a site. The site's lock guards its fields.
type machine struct {
	api.UnimplementedHostServer
	api.UnimplementedClusterServer
	site             *site
	name, address    string
	ip               netip.Addr
	pipe             func(io.ReadWriter)
	findings         []api.Finding
	staged           map[string]bool
	id, publicKey    string
	enrolled, inRaft bool
	// oldAgent means that its agent is of the first release, and upgrade is a replacement that is under way.
	oldAgent bool
	upgrade  *api.Upgrade
	// snapshot is the one that is staged for a restore, which diskFull refuses.
	snapshot []byte
	diskFull bool
	// volumes are those in its own records, and apiVolumes those that it has from the API, which is down while they are nil.
	volumes, apiVolumes []plan.LocalVolume
}

// newSite has a machine for each name. The first has the lowest address.
func newSite(t *testing.T, l laptop, names ...string) *site {
	s := &site{laptop: l, t: t, specs: map[uint64]plan.Spec{}}
	store, err := images.OpenStore(t.TempDir(), func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	for i, name := range names {
		m := &machine{site: s, name: name, ip: netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)}), staged: map[string]bool{}}
		server := grpc.NewServer(grpc.UnaryInterceptor(m.intercept), grpc.WaitForHandlers(true))
		api.RegisterHostServer(server, m)
		api.RegisterClusterServer(server, m)
		swarm.Receive(server, func() *image.Store { return store.Store }, func(bytes int) { s.received += int64(bytes) })
		m.pipe = fleettest.Serve(t, server)
		m.address = sshtest.New(t, "password", m.answer).Address
		s.machines = append(s.machines, m)
	}
	return s
}

// file lists the named machines. One whose name begins with m is a master.
func (s *site) file(names ...string) *clusterfile.File {
	pools := map[bool][]string{}
	for _, m := range s.machines {
		if slices.Contains(names, m.name) {
			pools[m.name[0] == 'm'] = append(pools[m.name[0] == 'm'], m.address)
		}
	}
	text, err := clusterfile.Write("demo", map[string]any{
		"image": "acme:1", "ssh": map[string]any{"passwd": "password"},
		"masters": map[string]any{"ipList": pools[true]}, "nodes": map[string]any{"ipList": pools[false]},
	})
	file, parseErr := clusterfile.Parse("Clusterfile", text)
	if err := errors.Join(err, parseErr); err != nil {
		s.t.Fatal(err)
	}
	return file
}

// with runs work while no call is answered.
func (s *site) with(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	work()
}

// call has work answer a call, unless the seed is cut off.
func (m *machine) call(name string, work func()) (made bool) {
	s := m.site
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cutOff {
		return false
	}
	s.calls = append(s.calls, m.name+" "+name)
	if s.onCall != nil {
		s.onCall(name)
	}
	work()
	return true
}

func (m *machine) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	if !m.call(path.Base(info.FullMethod), func() { reply, err = handle(ctx, request) }) {
		return nil, errors.New("the seed is cut off")
	}
	return reply, err
}

var (
	stagedPath   = regexp.MustCompile(regexp.QuoteMeta(plan.StagedAgentPrefix) + `\w+`)
	agentCommand = regexp.MustCompile(`^(?:` + plan.AgentBinary + `|` + stagedPath.String() + `) ([\w-]+)(?: --action( [\w-]+))?`)
	// scripts names the seed's shell scripts by words that only they have.
	scripts = map[string]string{
		"uname -sm": "probe", `cat >"$1.gz"`: "upload", "/dev/tcp": "copy", "rm -f /": "unstage", "is-active": "await-uninstall",
		"uninstall --cluster-id": "uninstall", "sha256sum /": "digest", "/plan.json": "read-plan",
		"/networkpolicies": "list-policies",
	}
)

func commandName(command string) string {
	if match := agentCommand.FindStringSubmatch(command); match != nil {
		return match[1] + match[2]
	}
	for words, name := range scripts {
		if strings.Contains(command, words) {
			return name
		}
	}
	return command
}

func (m *machine) answer(command string, stdio io.ReadWriter, stderr io.Writer) int {
	name, staged := commandName(command), stagedPath.FindString(command)
	var input []byte
	converse, lasting := map[string]func(io.ReadWriter){"pipe": m.pipe, "offer": m.offer, "check-connectivity": m.reachAll}[name]
	if !lasting {
		input, _ = io.ReadAll(stdio)
	}
	var output string
	err := errors.New("the seed is cut off")
	m.call(name, func() {
		err = nil
		if agentCommand.MatchString(command) && !m.staged[staged] && (staged != "" || m.id == "") {
			err = errors.New("no such file")
		} else if !lasting {
			output, err = m.run(name, staged, input)
		}
	})
	if err != nil {
		fmt.Fprintln(stderr, err)
		return 1
	}
	if lasting {
		converse(stdio)
	}
	fmt.Fprint(stdio, output)
	return 0
}

func (m *machine) run(name, staged string, input []byte) (output string, _ error) {
	switch name {
	case "probe":
		return "Linux x86_64\n" + m.identify(), nil
	case "upload", "copy":
		m.staged[staged] = true
	case "unstage":
		delete(m.staged, staged)
	case "preflight":
		_, err := api.Decode[api.PreflightRequest](input)
		facts := plan.Facts{Arch: "amd64", CgroupDriver: "systemd", MachineID: m.name}
		return string(api.Encode(api.PreflightResult{IP: m.ip, NodeName: m.name, Facts: facts, Findings: m.findings})), err
	case "install":
		return "", m.install(input)
	case "stage-restore":
		return "", m.stageRestore(input)
	case "await-uninstall", "uninstall":
		m.id, m.enrolled = "", false
	case "digest":
		if m.oldAgent {
			return "old", nil
		}
		return strings.TrimPrefix(agents.Digests()["amd64"], "sha256:") + "  " + plan.AgentBinary, nil
	case "read-plan":
		stored, err := os.ReadFile("../../../../agent/testdata/format1/plan.json")
		return strings.Replace(string(stored), "kubernetes:v1.34.3", m.site.state.Spec.Image.Reference, 1), err
	case "upgrade swap":
		m.oldAgent, m.upgrade = false, &api.Upgrade{}
	case "upgrade start":
		m.upgrade.Started = true
	case "upgrade finish":
		m.upgrade = nil
	case "list-policies":
		return m.site.policies, nil
	case "certs":
		return string(api.Encode([]api.Certificate{{Name: m.name + ".crt"}})), nil
	case "host-volumes", "cluster-volumes":
		return m.listVolumes(name)
	case "history":
		return string(api.Encode([]history.Entry{{Event: &plan.Event{Text: m.name + " was repaired"}}})), nil
	default:
		m.site.t.Errorf("%s got the unknown command %s", m.name, name)
	}
	return "", nil
}

func (m *machine) identify() string {
	if m.id == "" {
		return ""
	}
	info := api.AgentInfo{AgentID: m.id, Running: true, Format: release.Format, Upgrade: m.upgrade}
	if m.oldAgent {
		info.Format = 1
	}
	if m.enrolled {
		info.ClusterID, info.ClusterName, info.MemberList = m.site.claimed.ClusterID, "demo", m.site.memberList()
	}
	return string(api.Encode(info))
}

func (m *machine) install(input []byte) error {
	request, err := api.Decode[api.InstallRequest](input)
	if err != nil || request.IP != m.ip {
		return fmt.Errorf("the firewall would be opened at %s: %w", request.IP, err)
	}
	if m.id != "" {
		return nil
	}
	key := pki.NewKeyPair()
	m.id, m.publicKey = pki.AgentID(key.Public), key.Public
	return nil
}

func (m *machine) stageRestore(input []byte) error {
	if m.diskFull {
		return errors.New("no space left on device")
	}
	line, data, _ := bytes.Cut(input, []byte("\n"))
	announced, err := api.Decode[api.Snapshot](line)
	if got := (api.Snapshot{SHA256: fmt.Sprintf("%x", sha256.Sum256(data)), Size: int64(len(data))}); got != announced {
		return fmt.Errorf("%+v was announced, and %+v came: %w", announced, got, err)
	}
	m.snapshot = data
	return nil
}

func (m *machine) offer(stdio io.ReadWriter) {
	if json.NewDecoder(stdio).Decode(new(api.PreflightRequest)) == nil {
		_ = json.NewEncoder(stdio).Encode(netip.AddrPortFrom(m.ip, 1))
		_, _ = io.Copy(io.Discard, stdio)
	}
}

// reachAll is a connectivity check in which every path works.
func (m *machine) reachAll(stdio io.ReadWriter) {
	for requests := json.NewDecoder(stdio); ; {
		var request api.ConnectivityCheckRequest
		if requests.Decode(&request) != nil {
			return
		}
		_ = json.NewEncoder(stdio).Encode(api.ConnectivityCheckReply{
			Time: time.Now(), MachineID: m.name, Listening: request.Listen, Outcomes: make([]api.Outcome, len(request.Reach)),
		})
	}
}

func (s *site) memberList() pki.MemberList {
	if s.state.Stamp.Generation == 0 {
		return s.claimed
	}
	return pki.NewMemberList(s.state.Stamp, s.state.Spec.Hosts)
}

func (s *site) holdsImage() bool { return s.received >= s.image.Size() }

func (s *site) commit(spec plan.Spec, seen uint64) (err error) {
	change := s.state.Propose(spec)
	change.Seen = seen
	s.state, err = s.state.Apply(change)
	s.specs[s.state.Stamp.Generation] = s.state.Spec
	return err
}

func (m *machine) Describe(context.Context, *api.DescribeRequest) (*api.DescribeResponse, error) {
	response := &api.DescribeResponse{AgentId: m.id, PublicKey: m.publicKey}
	if m.enrolled && m.site.holdsImage() {
		response.ClusterName, response.ReportJson = "demo", api.Encode(plan.Report{Holds: string(m.site.image.Digest)})
	}
	return response, nil
}

func (m *machine) Claim(_ context.Context, request *api.ClaimRequest) (*api.ClaimResponse, error) {
	if m.site.claimed.ClusterID != "" {
		m.site.t.Errorf("%s was claimed for a second cluster", m.name)
	}
	masters, err := api.Decode[[]plan.Host](request.GetInitialMembersJson())
	m.site.claimed, m.enrolled = pki.NewMemberList(plan.Stamp{ClusterID: pki.NewID()}, masters), true
	return &api.ClaimResponse{ClusterId: m.site.claimed.ClusterID}, err
}

func (m *machine) Admit(_ context.Context, request *api.AdmitRequest) (*api.Enrolment, error) {
	_, listed := m.site.memberList().Member(request.GetAgentId())
	if !m.enrolled || !listed || pki.AgentID(request.GetPublicKey()) != request.GetAgentId() {
		return nil, errors.New("it is not on the member list")
	}
	return &api.Enrolment{ClusterId: m.site.claimed.ClusterID, Cert: request.GetAgentId()}, nil
}

func (m *machine) Enrol(_ context.Context, enrolment *api.Enrolment) (*api.EnrolResponse, error) {
	if enrolment.GetCert() != m.id {
		return nil, errors.New("the certificate is another agent's")
	}
	m.enrolled = true
	return &api.EnrolResponse{}, nil
}

// Bootstrap on the first master needs a leader, and so the others.
func (m *machine) Bootstrap(context.Context, *api.BootstrapRequest) (_ *api.BootstrapResponse, err error) {
	s := m.site
	m.inRaft = m.enrolled
	if m.id != s.claimed.Members[0].ID || s.state.Stamp.ClusterID != "" {
		return &api.BootstrapResponse{}, nil
	}
	for _, other := range s.machines {
		if _, initial := s.claimed.Member(other.id); initial && !other.inRaft {
			return nil, errors.New("no leader was elected")
		}
	}
	s.state, err = s.state.Apply(fsm.Bootstrap(s.claimed.ClusterID))
	return &api.BootstrapResponse{}, err
}

func (m *machine) History(context.Context, *api.HistoryRequest) (*api.HistoryResponse, error) {
	return &api.HistoryResponse{EventsJson: api.Encode(plan.History{{Text: "applied"}})}, nil
}

// View has a host done once it is enrolled and the masters hold the image.
func (m *machine) View(_ context.Context, request *api.ViewRequest) (*api.ViewResponse, error) {
	s := m.site
	if spec, kept := s.specs[request.GetSpecGeneration()]; kept {
		return &api.ViewResponse{SpecJson: api.Encode(spec)}, nil
	}
	if !m.inRaft {
		return nil, errors.New("this host is not a master")
	}
	summary := plan.Status{ClusterID: s.state.Stamp.ClusterID, Generation: s.state.Stamp.Generation, Settled: true, Ready: true}
	summary.CAFingerprint, summary.Ready = s.caFingerprint, !s.driftReturns
	s.showRotation(&summary)
	for _, h := range s.state.Spec.Hosts {
		done := s.holdsImage() && slices.ContainsFunc(s.machines, func(m *machine) bool { return m.id == h.ID && m.enrolled })
		summary.Hosts = append(summary.Hosts, plan.HostStatus{
			ID: h.ID, Address: h.Address, Roles: []plan.Role{h.Role}, Done: done, Agent: agents.Digests()["amd64"],
		})
		summary.Ready = summary.Ready && done
	}
	return &api.ViewResponse{SpecJson: api.Encode(s.state.Spec), StatusJson: api.Encode(summary)}, nil
}

func (m *machine) Apply(_ context.Context, request *api.ApplyRequest) (*api.ApplyResponse, error) {
	s := m.site
	s.lastApply = request
	spec, err := api.Decode[plan.Spec](request.GetSpecJson())
	if err == nil {
		_, err = planner.ReviewSpec(s.state.Spec, spec, planner.Versions(s.state))
	}
	if err == nil {
		err = s.commit(spec, request.GetSeenGeneration())
	}
	if errors.Is(err, fsm.ErrStale) {
		return nil, status.Error(codes.Aborted, err.Error())
	}
	return &api.ApplyResponse{Generation: s.state.Stamp.Generation}, err
}
