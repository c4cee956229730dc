// Package history is a host's own account of its work: events, the time that each step took, and who sent it the image.
// It explains and decides nothing, so a write that fails is only logged, and an entry that a power cut tears is passed over.
package history

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/plan"
)

const (
	// maxFileBytes bounds the file, and the one before it.
	maxFileBytes = 512 << 10
	olderSuffix  = ".old"
	// tallyTime is how long arriving bytes are added up before they are written.
	tallyTime = 2 * time.Second
)

// Seed stands for the operator's machine in Transfer.From.
const Seed = "(seed)"

// Entry has exactly one field set.
type Entry struct {
	Event    *plan.Event `json:"event,omitempty"`
	Span     *Span       `json:"span,omitempty"`
	Transfer *Transfer   `json:"transfer,omitempty"`
}

// Span is a step or a leader's task, from its first try until it held.
type Span struct {
	Name string `json:"name"`
	// Phase is empty for a task.
	Phase plan.Phase `json:"phase,omitempty"`
	Began time.Time  `json:"began"`
	Ended time.Time  `json:"ended"`
}

// Transfer is a part of the image that arrived here.
type Transfer struct {
	// From is a node's name, or Seed.
	From  string    `json:"from"`
	Bytes int64     `json:"bytes"`
	Time  time.Time `json:"time"`
}

// Log appends to a host's history. It is safe for concurrent use, and a nil Log drops events and spans.
type Log struct {
	path string
	log  *slog.Logger

	mu      sync.Mutex
	arrived map[string]int64
}

// New returns the log at path, whose directory must exist.
func New(path string, log *slog.Logger) *Log { return &Log{path: path, log: log} }

// Event keeps an event. One with no time happens now.
func (l *Log) Event(e plan.Event) {
	e.Time = cmp.Or(e.Time, time.Now().UTC())
	l.add(Entry{Event: &e})
}

// Span keeps a span.
func (l *Log) Span(s Span) {
	s.Began, s.Ended = s.Began.UTC(), s.Ended.UTC()
	l.add(Entry{Span: &s})
}

// Received counts bytes of the image, which reach the file within tallyTime or at Flush.
func (l *Log) Received(from string, bytes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.arrived == nil {
		l.arrived = map[string]int64{}
		time.AfterFunc(tallyTime, l.Flush)
	}
	l.arrived[from] += int64(bytes)
}

// Flush writes what Received has counted.
func (l *Log) Flush() {
	l.mu.Lock()
	arrived := l.arrived
	l.arrived = nil
	l.mu.Unlock()
	for from, bytes := range arrived {
		l.add(Entry{Transfer: &Transfer{From: from, Bytes: bytes, Time: time.Now().UTC()}})
	}
}

func (l *Log) add(e Entry) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.appendLocked(e); err != nil {
		l.log.Warn("the history cannot be written", "error", err)
	}
}

func (l *Log) appendLocked(e Entry) error {
	line, err := record.Marshal(e)
	if err != nil {
		return err
	}
	if info, err := os.Stat(l.path); err == nil && info.Size() > maxFileBytes {
		if err := os.Rename(l.path, l.path+olderSuffix); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The line break comes first, so that a torn entry does not take the next with it.
	_, err = file.Write(append([]byte("\n"), line...))
	return errors.Join(err, file.Close())
}

// Read gives the entries at path, oldest first.
func Read(path string) ([]Entry, error) {
	entries := []Entry{}
	for _, name := range []string{path + olderSuffix, path} {
		data, err := os.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range bytes.Lines(data) {
			if e, err := record.Unmarshal[Entry](line); err == nil {
				entries = append(entries, e)
			}
		}
	}
	return entries, nil
}
