// Package progress shows a cluster to its operator: work as it goes, on a terminal or in a pipe, a status, and events.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/swarm"
)

// hostsInAPipe is the most hosts whose every step gets a line.
const hostsInAPipe = 32

// Display is safe for concurrent use.
type Display struct {
	out   io.Writer
	began time.Time
	// size gives the terminal's columns and rows; it is nil for a pipe.
	size   func() (columns, rows int)
	colour bool

	mu     sync.Mutex
	status plan.Status
	upload swarm.UploadProgress
	// drawn counts the live lines on the terminal.
	drawn int
	// said holds the last line written to the pipe, by subject.
	said map[string]string
}

// New returns a display that suits out.
func New(out io.Writer) *Display {
	d := &Display{out: out, began: time.Now(), said: map[string]string{}}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		d.colour = os.Getenv("NO_COLOR") == ""
		d.size = func() (int, int) {
			columns, rows, err := term.GetSize(int(file.Fd()))
			if err != nil || columns == 0 {
				return 80, 24
			}
			return columns, rows
		}
	}
	return d
}

// Live reports whether the display redraws itself.
func (d *Display) Live() bool { return d.size != nil }

// Note writes a line that stays.
func (d *Display) Note(line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.size == nil {
		fmt.Fprintln(d.out, Printable(line))
		return
	}
	columns, _ := d.size()
	d.drawLocked(wrap(Printable(line), columns))
}

// Upload shows how much of the image the masters have.
func (d *Display) Upload(p swarm.UploadProgress) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.upload = p
	if d.size != nil {
		d.drawLocked("")
		return
	}
	const step = 25
	d.sayLocked("image", fmt.Sprintf("%d%% uploaded", percent(p.Sent+p.Present, p.Total)/step*step))
}

// Status shows where every host stands.
func (d *Display) Status(status plan.Status) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.status = status
	if d.size != nil {
		d.drawLocked("")
		return
	}
	few := len(status.Hosts) <= hostsInAPipe
	for _, h := range status.Hosts {
		h.Needed = 0
		if few || troubled(h) { // a line for each percent would flood the pipe
			d.sayLocked(h.Address, strings.TrimSpace(string(h.Phase)+" "+detail(h)))
		}
	}
	if !few {
		d.sayLocked("hosts", phaseCounts(status.Hosts))
	}
	if status.Leader != "" {
		d.sayLocked("leader", status.Leader)
	}
	for _, b := range status.Barriers {
		d.sayLocked("barrier "+string(b.Name), "waits for "+b.WaitsFor)
	}
	for _, op := range status.Operations {
		d.sayLocked(op.Name, operationSummary(op))
	}
	if line := clusterDetail(status); line != "" {
		d.sayLocked("cluster", line)
	}
}

func (d *Display) sayLocked(subject, text string) {
	if d.said[subject] != text {
		d.said[subject] = text
		fmt.Fprintf(d.out, "[%4.0fs] %s: %s\n", time.Since(d.began).Seconds(), subject, text)
	}
}

// drawLocked replaces the live lines, and puts a note above them. They must fit
// the terminal, or moving back up would miss the first.
func (d *Display) drawLocked(note string) {
	columns, rows := d.size()
	lines := frame(d.status, d.upload, time.Since(d.began), columns-1, rows-1)
	var text strings.Builder
	if d.drawn > 0 {
		fmt.Fprintf(&text, "\x1b[%dA\x1b[J", d.drawn)
	}
	text.WriteString(note)
	for _, l := range lines {
		if d.colour && l.style != plain {
			l.text = string(l.style) + l.text + reset
		}
		fmt.Fprintln(&text, l.text)
	}
	d.drawn = len(lines)
	fmt.Fprint(d.out, text.String())
}

func percent(part, whole int64) int64 { return min(100, 100*part/max(whole, 1)) }
