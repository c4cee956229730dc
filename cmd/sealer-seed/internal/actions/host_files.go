package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan"
)

// readHostFiles fills in the content of each file that has a fromFile, in copies of the lists.
func readHostFiles(s *plan.Settings, dir userfiles.Dir) (mistakes []error) {
	room := plan.MaxFileBytes
	read := func(field string, files []plan.File) []plan.File {
		files = slices.Clone(files)
		for i := 0; i < len(files) && room >= 0; i++ {
			var err error
			if files[i].FromFile != "" {
				files[i].Content, err = dir.Bytes(files[i].FromFile, plan.MaxFileBytes)
			}
			room -= len(files[i].Content)
			if room < 0 || errors.Is(err, userfiles.ErrTooLarge) {
				err = fmt.Errorf("with it, the files pass the limit of %d bytes; install large ones as a package", plan.MaxFileBytes)
			}
			if err != nil {
				mistakes = append(mistakes, fmt.Errorf("%s[%d]: %w", field, i, err))
			}
		}
		return files
	}
	s.Files, s.Pools = read("spec.files", s.Files), slices.Clone(s.Pools)
	for i := range s.Pools {
		s.Pools[i].Files = read(fmt.Sprintf("spec.pools[%d].files", i), s.Pools[i].Files)
	}
	return mistakes
}

// secretLines lists the lines of the text files that not everyone on a host may read, since a component may log a line that it refuses.
func secretLines(s plan.Settings) (lines []string) {
	for _, f := range s.AllFiles() {
		if f.Mode&0o004 != 0 || !utf8.Valid(f.Content) {
			continue
		}
		for line := range strings.Lines(string(f.Content)) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

// expectation is something that must be on a host, and that the installer does not put there.
type expectation struct {
	path, problem string
	// later means that it may still come, so its absence is only a warning.
	later bool
}

// requireHostFiles looks on the hosts for what the next spec newly counts on.
func (p proposal) requireHostFiles(ctx context.Context, f *fleet.Fleet) error {
	// An original that is a relative link leads nowhere until it is put back.
	const printMissing = `for path; do [ -e "$path" ] || [ -L "$path" ] || echo "$path"; done`
	return p.hosts.Reachable().Each(func(h *fleet.Host) error {
		expected := p.expectations(entryOf(h))
		if len(expected) == 0 {
			return nil
		}
		var paths []string
		for _, e := range expected {
			paths = append(paths, e.path)
		}
		output, err := h.Script(ctx, printMissing, paths...)
		if err != nil {
			return err
		}
		missing := strings.Split(string(output), "\n")
		for _, e := range expected {
			if !slices.Contains(missing, e.path) {
				continue
			}
			problem := fmt.Errorf("%s: %s", h.Name, e.problem)
			if e.later {
				f.Warn(problem)
			} else {
				err = errors.Join(err, problem)
			}
		}
		return badinput.Wrap(err)
	})
}

// expectations leaves out the files that an installed host runs with already.
func (p proposal) expectations(h plan.Host) (expected []expectation) {
	committed := p.committed.Spec
	before, member := committed.Host(h.ID)
	installed := member && !committed.StageOnly
	var had []plan.NamedPath
	if installed {
		had, _ = committed.UnlistedFiles(before)
	}
	// A host that was rolled back may never have kept the committed files.
	rolledBack := slices.ContainsFunc(p.committed.Status.Hosts, func(s plan.HostStatus) bool { return s.ID == h.ID && s.Rollback != "" })
	// What stays of a file that is unlisted is the one that was there before it.
	remains := func(path string) string {
		if installed && !rolledBack && committed.ListsFile(before, path) {
			return plan.OriginalOf(path)
		}
		return path
	}
	byHand, _ := p.next.UnlistedFiles(h)
	for _, named := range byHand {
		if !slices.Contains(had, named) {
			problem := fmt.Sprintf("%s names %s, which will not be there; list that file under spec.files", named.Setting, named.Path)
			expected = append(expected, expectation{remains(named.Path), problem, !installed && len(p.next.ScriptsInOrder()) > 0})
		}
	}
	for _, runtime := range p.next.PoolNamed(h.Pool).Containerd.Runtimes {
		if !p.next.ListsFile(h, runtime.Binary) {
			problem := fmt.Sprintf(
				"the runtime %s lacks its binary %s, and the host is not ready without it; install it",
				runtime.Name,
				runtime.Binary,
			)
			expected = append(expected, expectation{remains(runtime.Binary), problem, true})
		}
	}
	return expected
}
