package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	// notedSkew is where etcd starts to warn.
	notedSkew = time.Second
	// refusedSkew stays well inside the five minutes by which Kubernetes backdates certificates.
	refusedSkew = time.Minute
)

// clockReading says that a host's clock is ahead of this machine's by offset, give or take doubt.
type clockReading struct{ offset, doubt time.Duration }

// readClock knows only that the host looked at its clock at some time between sent and received.
func readClock(sent, host, received time.Time) clockReading {
	doubt := received.Sub(sent) / 2
	return clockReading{offset: host.Sub(sent.Add(doubt)), doubt: doubt}
}

// findSkew compares each clock with the median one, which is a member's if there are members.
// It reports only a skew that no delay of SSH can explain.
func findSkew(found *Findings, subjects []*subject) {
	timed := lists.Filter(subjects, func(h *subject) bool { return h.clock != nil })
	voters := lists.Filter(timed, func(h *subject) bool { return h.member })
	if len(voters) == 0 {
		voters = slices.Clone(timed)
	}
	if len(voters) == 0 {
		return
	}
	slices.SortStableFunc(voters, func(a, b *subject) int { return cmp.Compare(a.clock.offset, b.clock.offset) })
	// Between two in the middle, this machine's clock decides.
	reference := voters[(len(voters)-1)/2]
	if other := voters[len(voters)/2]; other.clock.offset.Abs() < reference.clock.offset.Abs() {
		reference = other
	}
	for _, h := range timed {
		skew, way := h.clock.offset-reference.clock.offset, "ahead of"
		if skew < 0 {
			way = "behind"
		}
		if certain := skew.Abs() - h.clock.doubt - reference.clock.doubt; certain > notedSkew {
			found.Add(h.Host, api.Finding{
				Check: "clock", Problem: fmt.Sprintf("the clock is %s %s that of %s", skew.Abs().Round(time.Second), way, reference.Name),
				Remedy:  "have all hosts follow one time source, with chrony or systemd-timesyncd",
				Warning: h.member || certain <= refusedSkew,
			})
		}
	}
}
