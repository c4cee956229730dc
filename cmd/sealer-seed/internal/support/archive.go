// Package support makes the archive that an operator hands to whoever helps: logs, state and one page, without secrets.
package support

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/internal/history"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

const format = 1

// Contents is all but the logs.
type Contents struct {
	// Spec is empty if no leader answered.
	Spec   plan.Spec
	Status plan.Status
	Events []plan.Event
	// Histories is by the hosts' addresses.
	Histories map[string][]history.Entry
	// Missing says what could not be had.
	Missing error
}

// Archive is a gzipped tar that is being written. Everything passes the scrubber. It is safe for concurrent use.
type Archive struct {
	cluster string
	taken   time.Time
	scrub   scrubber

	mu         sync.Mutex
	compressed *gzip.Writer
	files      *tar.Writer
	// err is the first failure, which Finish reports.
	err error
}

// NewArchive starts an archive that is to hold none of these secrets.
func NewArchive(w io.Writer, cluster string, taken time.Time, secrets []string) *Archive {
	compressed := gzip.NewWriter(w)
	return &Archive{
		cluster:    cluster,
		taken:      taken.UTC(),
		scrub:      newScrubber(secrets),
		compressed: compressed,
		files:      tar.NewWriter(compressed),
	}
}

// AddText adds a file to a host's directory.
func (a *Archive) AddText(host, name, text string) {
	a.add(path.Join(hostDir(host), name), []byte(a.scrub.text(text)), nil)
}

// AddKubernetes adds a file of what the API has told, which is to hold none of these further secrets either.
func (a *Archive) AddKubernetes(name, text string, secrets []string) {
	scrub := slices.Concat(a.scrub, newScrubber(secrets))
	a.add("kubernetes/"+unfitForPaths.ReplaceAllString(name, "_"), []byte(scrub.text(text)), nil)
}

var unfitForPaths = regexp.MustCompile(`[^\w.-]|^\.`)

func hostDir(host string) string { return "hosts/" + unfitForPaths.ReplaceAllString(host, "_") }

func (a *Archive) addJSON(name string, value any) {
	var document any
	data, err := json.Marshal(value)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		err = decoder.Decode(&document)
	}
	if err == nil {
		data, err = json.MarshalIndent(a.scrub.document(document), "", "  ")
	}
	a.add(name, append(data, '\n'), err)
}

// add takes the error of making the data, too.
func (a *Archive) add(name string, data []byte, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err == nil {
		err = a.files.WriteHeader(&tar.Header{Name: path.Join(a.cluster+"-report", name), Mode: 0o600, Size: int64(len(data)), ModTime: a.taken})
	}
	if err == nil {
		_, err = a.files.Write(data)
	}
	a.err = cmp.Or(a.err, err)
}

// Finish adds the contents and the page, and ends the archive.
func (a *Archive) Finish(f Contents) error {
	about := map[string]any{"format": format, "taken": a.taken, "seed": release.Version()}
	if f.Missing != nil {
		about["missing"] = f.Missing.Error()
	}
	a.addJSON("report.json", about)
	a.addJSON("status.json", f.Status)
	a.addJSON("events.json", f.Events)
	if len(f.Spec.Hosts) > 0 {
		a.addJSON("spec.json", clusterfile.Shareable(f.Spec))
	}
	for _, host := range slices.Sorted(maps.Keys(f.Histories)) {
		a.addJSON(path.Join(hostDir(host), "history.json"), f.Histories[host])
	}
	page, err := a.page(f)
	a.add("report.html", page, err)
	return errors.Join(a.err, a.files.Close(), a.compressed.Close())
}
