package progress

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/swarm"
)

func worker(name string, phase plan.Phase, activity string) plan.HostStatus {
	return plan.HostStatus{
		Address:  name,
		NodeName: "n-" + name,
		Roles:    []plan.Role{plan.Worker},
		Phase:    phase,
		Activity: activity,
		Done:     phase == plan.PhaseReady,
	}
}

func of(hosts ...plan.HostStatus) plan.Status { return plan.Status{Hosts: hosts} }

var elapsed = regexp.MustCompile(`(?m)^\[ *\d+s\] `)

func TestAPipeGetsOneLineForEachChange(t *testing.T) {
	var out strings.Builder
	d := New(&out)
	d.Note("hello")
	for sent := range int64(81) {
		d.Upload(swarm.UploadProgress{Sent: sent, Present: 30, Total: 100})
	}
	fetching := worker("a", plan.PhaseFetch, string(plan.FetchLayers))
	for fetching.Needed = 100; fetching.Fetched <= 100; fetching.Fetched++ {
		d.Status(of(fetching, worker("b", plan.PhasePreflight, "")))
	}
	failing, silent := worker("a", plan.PhaseJoin, ""), worker("b", plan.PhasePreflight, "")
	failing.Failure, silent.Unreachable = &plan.Failure{Step: "start", Message: "no \x1b[2Jluck\nmore"}, true
	for range 2 {
		d.Status(plan.Status{Hosts: []plan.HostStatus{failing, silent}, Waiting: "DNS"})
	}
	const want = `hello
image: 25% uploaded
image: 50% uploaded
image: 75% uploaded
image: 100% uploaded
a: fetch fetch-layers
b: preflight
a: join retrying start: no  [2Jluck
b: preflight does not answer
cluster: waiting for DNS
`
	if got := elapsed.ReplaceAllString(out.String(), ""); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestAFileIsNoTerminal(t *testing.T) {
	file, err := os.Create(t.TempDir() + "/log")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if New(file).size != nil {
		t.Error("a file is drawn on as a terminal")
	}
}

func TestConcurrentLinesStayWhole(t *testing.T) {
	var out strings.Builder
	var group sync.WaitGroup
	d := New(&out)
	for i := range 20 {
		group.Go(func() { d.Note("note") })
		group.Go(func() { d.Status(of(worker(strconv.Itoa(i), plan.PhaseJoin, ""))) })
	}
	group.Wait()
	if whole := regexp.MustCompile(`(?m)^(note|\[ *\d+s\] \d+: join)$`).FindAllString(out.String(), -1); len(whole) != 40 {
		t.Errorf("got:\n%s", &out)
	}
}

// terminal keeps the lines that a terminal would show. It fails a frame that would wrap, or erase what has scrolled away.
type terminal struct {
	t             *testing.T
	columns, rows int
	lines         []string
}

var erase = regexp.MustCompile(`^\x1b\[(\d+)A\x1b\[J`)

func (s *terminal) Write(frame []byte) (int, error) {
	text := string(frame)
	if match := erase.FindStringSubmatch(text); match != nil {
		up, _ := strconv.Atoi(match[1])
		if up >= s.rows || up > len(s.lines) {
			s.t.Fatalf("moved up %d of %d lines, in %d rows", up, len(s.lines), s.rows)
		}
		s.lines, text = s.lines[:len(s.lines)-up], text[len(match[0]):]
	}
	for line := range strings.Lines(text) {
		if utf8.RuneCountInString(line) > s.columns || !utf8.ValidString(line) || strings.Contains(line, "\x1b") {
			s.t.Errorf("%q does not suit %d columns", line, s.columns)
		}
		s.lines = append(s.lines, strings.Join(strings.Fields(line), " "))
	}
	return len(frame), nil
}

func onTerminal(t *testing.T, columns, rows int) (*Display, *terminal) {
	screen := &terminal{t: t, columns: columns, rows: rows}
	d := New(screen)
	d.size = func() (int, int) { return columns, rows }
	return d, screen
}

// want ignores the last two lines, which hold the counts and the time.
func (s *terminal) want(lines ...string) {
	s.t.Helper()
	if got := s.lines[:len(s.lines)-2]; !slices.Equal(got, lines) {
		s.t.Errorf("the screen shows %q, want %q", got, lines)
	}
}

const header = "HOST NODE ROLE PHASE"

func TestATerminalIsRedrawnBelowItsNotes(t *testing.T) {
	d, screen := onTerminal(t, 80, 24)
	fetching := worker("a", plan.PhaseFetch, string(plan.FetchLayers))
	fetching.Fetched, fetching.Needed = 1<<20, 4<<20
	d.Note("first")
	d.Upload(swarm.UploadProgress{Sent: 3 << 20, Total: 6 << 20})
	d.Status(of(fetching))
	d.Note("second")
	screen.want("first", "second", "image: 50% of 6 MiB uploaded", header, "a n-a node fetch 25% of 4 MiB fetch-layers")

	d.Upload(swarm.UploadProgress{Sent: 6 << 20, Total: 6 << 20})
	d.Status(of(worker("a", plan.PhaseReady, "")))
	screen.want("first", "second", header, "a n-a node ready")
}

func TestALongNoteBreaksBetweenWords(t *testing.T) {
	d, screen := onTerminal(t, 30, 24)
	d.Note("place the agent, fetch the image, install the runtime")
	if want := []string{"place the agent, fetch", "the image, install the", "runtime"}; !slices.Equal(screen.lines, want) {
		t.Errorf("the screen shows %q", screen.lines)
	}
}

func TestASmallTerminalShowsTheUnfinishedHosts(t *testing.T) {
	var status plan.Status
	for i := range 50 {
		status.Hosts = append(status.Hosts, worker(fmt.Sprint("h", i), plan.PhaseReady, ""))
	}
	for i := 45; i < 50; i++ {
		status.Hosts[i] = worker(fmt.Sprint("h", i), plan.PhaseJoin, strings.Repeat("é", 200))
	}
	d, screen := onTerminal(t, 30, 8)
	d.Status(status)
	d.Status(status)
	screen.want("HOST ROLE PHASE", "h45 node join éééééééééé", "h46 node join éééééééééé", "h47 node join éééééééééé", "and 47 more")
}

func fiveHundred() plan.Status {
	status := plan.Status{
		Quorum:   true,
		Leader:   "10.0.0.1",
		Barriers: []plan.BarrierStatus{{Name: plan.BarrierAPI, Hosts: 497, WaitsFor: "2 master(s) to serve the API; 1 do"}},
	}
	for i := range 500 {
		h := worker(fmt.Sprint("10.0.", i/250, ".", i%250), phases[3+i%5], "pull-images")
		h.NodeName = "a-rather-long-name.example.com"
		status.Hosts = append(status.Hosts, h)
	}
	status.Hosts[498].Failure = &plan.Failure{Step: "start", Message: strings.Repeat("宽", 80)}
	return status
}

func TestFiveHundredHostsFitOneScreen(t *testing.T) {
	d, screen := onTerminal(t, 80, 24)
	d.Status(fiveHundred())
	d.Status(fiveHundred())
	got := strings.Join(screen.lines, "\n")
	for _, want := range []string{
		"HOST ROLE PHASE\n10.0.1.248 node addons retrying start: " + strings.Repeat("宽", 18) + "\n10.0.0.0 node runtime pull-images\n", "and 482 more\n",
		"1 failing; runtime 100, control-plane 100, join 100, addons 100, ready 100\n", "497 host(s) wait for 2 master(s) to serve the API; 1 do\n", "led by 10.0.0.1",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, got)
		}
	}
	var pipe strings.Builder
	New(&pipe).Status(fiveHundred())
	if strings.Count(pipe.String(), "\n") != 4 {
		t.Errorf("a pipe gets:\n%s", &pipe)
	}
}

func TestWriteStatus(t *testing.T) {
	failing := worker("b", plan.PhaseJoin, "")
	failing.Failure = &plan.Failure{
		Step:    "start",
		Message: "exit status 1",
		Command: "kubeadm join",
		Output:  "one\n\x1b]0;two",
		Remedy:  "look",
	}
	failing.Error = failing.Failure.String()
	for want, status := range map[string]plan.Status{
		`prod (c1): ready
generation 3, led by a

HOST  NODE  ROLE  PHASE
a     n-a   node  ready
`: {ClusterID: "c1", Ready: true, Quorum: true, Leader: "a", Generation: 3, Hosts: []plan.HostStatus{worker("a", plan.PhaseReady, "")}},
		`prod (c1): not ready, retrying mark: refused
generation 0, no quorum

HOST  NODE  ROLE  PHASE
b     n-b   node  join   retrying start: exit status 1

b: step start failed: exit status 1
  command: kubeadm join
  output: one
     ]0;two
  next: look

the leader: step mark failed: refused
`: {ClusterID: "c1", Hosts: []plan.HostStatus{failing}, Failure: &plan.Failure{Step: "mark", Message: "refused"}},
	} {
		var out strings.Builder
		WriteStatus(&out, "prod", status)
		if out.String() != want {
			t.Errorf("got:\n%s\nwant:\n%s", &out, want)
		}
	}
}
