//go:build e2e && bench

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/test/lab"
)

// declareNoise declares a new image of four layers that do not compress. It can be staged, but not installed.
func (s *site) declareNoise(t *testing.T, store *image.Store, size int64) {
	t.Helper()
	var seed [32]byte
	name := fmt.Sprint("noise:", rand.Int())
	copy(seed[:], name)
	random := rand.NewChaCha8(seed)
	contents := image.NewContents(image.Versions{Kubernetes: kubernetes, EtcdTag: "0", CoreDNSTag: "0", PauseTag: "0"})
	for i := range 4 {
		// Compression adds a little, which must not spill into a chunk of its own.
		f, err := store.PutFile(fmt.Sprint("noise", i), image.Runtime, io.LimitReader(random, size/4-1024))
		check(t, err)
		contents.Files["amd64"] = append(contents.Files["amd64"], f)
	}
	img, err := store.Assemble(contents)
	check(t, err)
	check(t, store.Tag(name, img.Digest))
	s.declare(t, "image: "+name)
}

// capLinks limits what each host sends and receives, and what the laptop sends. The bucket holds a whole
// offloaded segment: cutting each into packets would take a third of the cores that all hosts share.
func (s *site) capLinks(t *testing.T, rate string) {
	const tbf = `tc qdisc replace dev "$1" root tbf rate "$2" burst 128kb latency 100ms`
	bridge, _ := s.bridge(t)
	links, all := []string{bridge}, local(t, "ip", "-o", "link")
	for _, h := range s.hosts() {
		index := sh(t, h, tbf+"; cat /sys/class/net/eth0/iflink", "eth0", rate)
		links = append(links, regexp.MustCompile(`(?m)^` + index + `: ([^@]+)@`).FindStringSubmatch(all)[1])
	}
	for _, link := range links {
		local(t, "sh", "-c", tbf, "sh", link, rate)
	}
}

// timeStaging runs apply until these hosts have the image. It gives the seconds from the end of
// preflight, at which point it calls begun, and those of the whole command.
func (s *site) timeStaging(t *testing.T, hosts []*lab.Host, begun func()) (moving, whole float64) {
	cmd, started := s.command(t, staging...), time.Now()
	stderr, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }() // it may still wait for the other hosts
	waiting := map[string]bool{}
	for _, h := range hosts {
		waiting[h.IP.String()] = true
	}
	var began time.Time
	var printed strings.Builder
	staged := regexp.MustCompile(`\] (\S+): fetch staged`)
	for lines := bufio.NewScanner(stderr); len(waiting) > 0 && lines.Scan(); {
		fmt.Fprintln(&printed, lines.Text())
		if strings.HasPrefix(lines.Text(), "cluster: image digest") {
			began = time.Now()
			begun()
		} else if host := staged.FindStringSubmatch(lines.Text()); host != nil {
			delete(waiting, host[1])
		}
	}
	t.Log(printed.String())
	if len(waiting) > 0 {
		t.Fatalf("%v never had the image", slices.Sorted(maps.Keys(waiting)))
	}
	return time.Since(began).Seconds(), time.Since(started).Seconds()
}

// TestBenchStaging sets the spreading of an image beside one copy of it.
func TestBenchStaging(t *testing.T) {
	const size = 64 << 20
	table, s := newFigures(t), newSite(t, "many", 3, 29)
	store := s.ownStore(t)
	s.allowScp(t)
	s.declareNoise(t, store, 1<<20)
	s.seed(t, staging...)
	s.capLinks(t, "20mbit")

	file := filepath.Join(s.dir, "copy")
	local(t, "sh", "-c", `head -c "$1" /dev/urandom >"$2"`, "sh", fmt.Sprint(size), file)
	oneCopy := seconds(func() { check(t, s.scp(t, file, s.masters[0])) })

	s.declareNoise(t, store, size)
	moving, whole := s.timeStaging(t, s.hosts(), func() {})
	table.ratio("64 MiB to 32 hosts, every link at 20 Mbit/s", "s", moving, oneCopy, 1.5)
	table.ratio("the same with logins and preflight", "s", whole, oneCopy, 0)

	s.declareNoise(t, store, size)
	victims := append([]*lab.Host{except(s.masters, s.leader(t))[0]}, s.workers[:7]...)
	moving, _ = s.timeStaging(t, except(s.hosts(), victims...), func() {
		for i, h := range victims {
			time.AfterFunc(time.Duration((0.3+0.05*float64(i))*oneCopy*float64(time.Second)), func() {
				var err error
				if i%2 == 0 {
					_, err = on(t, h, "systemctl kill --signal STOP sealer-agent")
				} else {
					err = h.PowerOff(t.Context())
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
	})
	table.ratio("the same while four hosts stall and four die", "s", moving, oneCopy, 2)
}

// TestBenchTraffic counts what the laptop sends to stage the lab's image.
func TestBenchTraffic(t *testing.T) {
	table := newFigures(t)
	var sent []float64
	for _, size := range [][2]int{{1, 0}, {3, 21}} {
		stage(t, fmt.Sprint(size), func(t *testing.T) {
			s := newSite(t, "many", size[0], size[1])
			s.declare(t)
			meter := s.meterSSH(t)
			s.seed(t, staging...)
			sent = append(sent, float64(meter())/1e6)
		})
	}
	table.ratio("sent by the laptop for 24 hosts, and for one", "MB", sent[1], sent[0], 1.15)
}

var highWater = regexp.MustCompile(`VmHWM:\s+(\d+)`)

// TestBenchMemory stages 500 MB and 5 GB on a master and a worker, and compares peaks of resident memory.
func TestBenchMemory(t *testing.T) {
	table := newFigures(t)
	var peaks [2][3]float64
	for i, size := range []int64{500e6, 5e9} {
		stage(t, fmt.Sprint(size), func(t *testing.T) {
			s := newSite(t, "large", 1, 1)
			s.declareNoise(t, s.ownStore(t), size)
			note := func(who int, status string) {
				if kilobytes := highWater.FindStringSubmatch(status); kilobytes != nil {
					peaks[i][who] = number(t, kilobytes[1]) * 1024 / 1e6
				}
			}
			cmd, ended := s.command(t, staging...), make(chan error)
			check(t, cmd.Start())
			go func() { ended <- cmd.Wait() }()
			for running := true; running; {
				// The figure that wait gives would include this process's own memory.
				status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
				note(0, string(status))
				select {
				case err := <-ended:
					check(t, err)
					running = false
				case <-time.After(50 * time.Millisecond):
				}
			}
			for who, h := range s.hosts() {
				note(1+who, sh(t, h, `cat "/proc/$(systemctl show --value -p MainPID sealer-agent)/status"`))
			}
		})
	}
	for who, name := range []string{"the seed", "a master's agent", "a worker's agent"} {
		table.ratio(name+", with 5 GB and with 500 MB", "MB", peaks[1][who], peaks[0][who], 0)
	}
}
