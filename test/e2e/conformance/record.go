package conformance

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
)

// Passed is Ginkgo's word for a test that ran and passed. One that skips itself has not.
const Passed = "passed"

// Outcome is one run of one test.
type Outcome struct {
	Name, State string
	Seconds     int
	// Build is the version of the product that made the cluster.
	Build        string
	Message, Log string `json:",omitempty"`
}

// Record is a file with every outcome so far, one on each line.
type Record struct {
	mu       sync.Mutex
	file     *os.File
	outcomes []Outcome
}

// OpenRecord reads the file, or starts it.
func OpenRecord(path string) (*Record, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	r := &Record{file: file}
	for lines := json.NewDecoder(file); ; {
		var o Outcome
		if err := lines.Decode(&o); errors.Is(err, io.EOF) {
			return r, nil
		} else if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		r.outcomes = append(r.outcomes, o)
	}
}

// Close closes the file.
func (r *Record) Close() error { return r.file.Close() }

// Add may be called from any goroutine.
func (r *Record) Add(o Outcome) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcomes = append(r.outcomes, o)
	return json.NewEncoder(r.file).Encode(o)
}

// Of returns a test's outcomes, oldest first.
func (r *Record) Of(name string) []Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.outcomes), func(o Outcome) bool { return o.Name != name })
}

// Newest is empty for a test that has not run.
func (r *Record) Newest(name string) Outcome {
	outcomes := append([]Outcome{{}}, r.Of(name)...)
	return outcomes[len(outcomes)-1]
}

// HasPassed reports whether a test's newest outcome is a pass.
func (r *Record) HasPassed(name string) bool { return r.Newest(name).State == Passed }

// batchSize weighs the seconds that e2e.test takes to start against the work that a killed run loses.
const batchSize = 6

// Batches divides tests into those that may run side by side, the slow ones first and
// singly, and those that need the cluster to themselves.
func Batches(names []string) (parallel, serial [][]string) {
	var usual, alone []string
	for _, name := range names {
		switch {
		case strings.Contains(name, "[Serial]") || strings.Contains(name, "[Disruptive]"):
			alone = append(alone, name)
		case strings.Contains(name, "[Slow]"):
			parallel = append(parallel, []string{name})
		default:
			usual = append(usual, name)
		}
	}
	// Neighbours in the list take alike long, so each batch draws from all over it.
	batches := make([][]string, (len(usual)+batchSize-1)/batchSize)
	for i, name := range usual {
		batches[i%len(batches)] = append(batches[i%len(batches)], name)
	}
	return append(parallel, batches...), slices.Collect(slices.Chunk(alone, batchSize))
}
