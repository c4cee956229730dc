package actions

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/backup"
	"github.com/sealer-seed/sealer/plan"
)

// KeptArchive is one on a master, or in the bucket.
type KeptArchive struct {
	// Source is what restore takes as its input.
	Source string    `json:"source"`
	Kind   string    `json:"kind"`
	Taken  time.Time `json:"taken"`
	Size   int64     `json:"size"`
	// ClusterID is not known of an archive that the first release wrote.
	ClusterID string `json:"clusterID,omitempty"`
}

// ListBackups gives the archives that it can find, oldest first, beside any error. It needs no agent. Masters
// that do not answer are only warned of while something else does, as they may be what is to be restored.
func ListBackups(ctx context.Context, f *fleet.Fleet, offSiteOnly bool) ([]KeptArchive, error) {
	all := []KeptArchive{}
	var err error
	hasBucket := offSiteOnly || f.File.Backup.S3.On()
	if hasBucket {
		var found []KeptArchive
		found, err = listOffSite(ctx, f)
		all = append(all, found...)
	}
	if !offSiteOnly {
		found, answered, mastersErr := listOnMasters(ctx, f)
		all = append(all, found...)
		if !answered && !hasBucket {
			err = mastersErr
		} else if mastersErr != nil {
			f.Notef("warning: archives on masters may be missing:\n%v", mastersErr)
		}
	}
	slices.SortStableFunc(all, func(a, b KeptArchive) int { return a.Taken.Compare(b.Taken) })
	return all, cmp.Or(context.Cause(ctx), err)
}

func listOffSite(ctx context.Context, f *fleet.Fleet) (found []KeptArchive, _ error) {
	bucket, err := openBucket(ctx, f)
	if err != nil {
		return nil, err
	}
	defer bucket.Close()
	archives, err := bucket.List(ctx)
	ids := map[string]bool{}
	for _, a := range archives {
		ids[a.ClusterID] = true
		found = append(found, KeptArchive{Source: a.URL, Kind: "off-site", Taken: a.Taken, Size: a.Size, ClusterID: a.ClusterID})
	}
	if len(ids) > 1 {
		f.Notef("the bucket has archives of %d clusters named %s, each under its ID; a cluster prunes only its own", len(ids), f.File.Name)
	}
	return found, err
}

// printArchives takes a cluster's name and directories. A file may be rotated out while it runs.
const printArchives = `name=$1; shift
for dir; do for file in "$dir/$name"_*.backup; do stat -c '%s %n' "$file" 2>/dev/null || [ ! -e "$file" ] || exit; done; done`

func listOnMasters(ctx context.Context, f *fleet.Fleet) (found []KeptArchive, answered bool, _ error) {
	hosts, err := f.Find(ctx)
	if err != nil {
		return nil, false, err
	}
	masters := hosts.Masters()
	if len(masters) == 0 {
		return nil, false, fleet.ErrNoCluster
	}
	// Those from before backup.dir was set stay where they were.
	args := slices.Compact([]string{f.File.Name, f.File.Backup.Dir, plan.DefaultBackup.Dir})
	listings, err := fleet.Gather(masters, func(h *fleet.Host) ([]KeptArchive, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, fleet.CallTimeout, errors.New("it did not answer in time"))
		defer cancel()
		output, err := h.Script(ctx, printArchives, args...)
		if err != nil {
			return nil, err
		}
		return parseArchives(h.Name, string(output)), nil
	})
	for _, h := range masters {
		found, answered = append(found, listings[h]...), answered || listings[h] != nil
	}
	return found, answered, err
}

// parseArchives reads the output of printArchives. It never gives nil.
func parseArchives(host, listing string) []KeptArchive {
	found := []KeptArchive{}
	for line := range strings.Lines(listing) {
		digits, file, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		size, err := strconv.ParseInt(digits, 10, 64)
		name, named := backup.ParseName(path.Base(file))
		if named && err == nil {
			found = append(found, KeptArchive{Source: host + ":" + file, Kind: name.Kind, Taken: name.Taken, Size: size, ClusterID: name.ClusterID})
		}
	}
	return found
}
