//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan/lists"
)

// keptArchive is an item of `backup list -o json`.
type keptArchive struct {
	Source, Kind, ClusterID string
	Taken                   time.Time
}

func (s *site) archives(t *testing.T, kind string, flags ...string) []keptArchive {
	t.Helper()
	var all []keptArchive
	check(t, json.Unmarshal([]byte(s.seed(t, append([]string{"backup", "list", "-o", "json"}, flags...)...).stdout), &all))
	return lists.Filter(all, func(a keptArchive) bool { return a.Kind == kind })
}

// provesAMastersArchive waits for a scheduled archive. Within backup.interval there is one only if the install took it.
func (s *site) provesAMastersArchive(t *testing.T, flags ...string) (source string) {
	eventually(t, "a master has its first archive", func() error {
		kept := s.archives(t, "scheduled")
		if len(kept) == 0 {
			return errors.New("none is listed")
		}
		source = kept[len(kept)-1].Source
		return nil
	})
	s.expect(t, 0, append([]string{"restore", "--verify", "-i", source}, flags...), source+" is whole", "cluster:   "+s.name)
	return source
}
