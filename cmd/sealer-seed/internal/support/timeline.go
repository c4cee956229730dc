package support

import (
	"maps"
	"slices"
	"time"

	"github.com/sealer-seed/sealer/internal/history"
)

const (
	// quietGap is how long nothing must be worked on for an episode to end.
	quietGap = 30 * time.Second
	// shownEpisodes is how many are drawn: the first, which is the install, and the latest.
	shownEpisodes = 8
	// ownGap is the longest that a host rests between two steps without waiting for anything.
	ownGap = 500 * time.Millisecond
)

// work is a span and whose it is.
type work struct {
	history.Span
	Host     string
	Critical bool
}

func (w *work) isTask() bool { return w.Phase == "" }

// episode is a stretch of work, such as an install or a repair, ordered by its beginnings.
type episode struct {
	Began, Ended time.Time
	works        []*work
	// Path is the critical path, in order.
	Path []*work
}

func episodes(histories map[string][]history.Entry) (all []*episode) {
	var works []*work
	for _, host := range slices.Sorted(maps.Keys(histories)) {
		for _, entry := range histories[host] {
			if entry.Span != nil {
				works = append(works, &work{Span: *entry.Span, Host: host})
			}
		}
	}
	slices.SortStableFunc(works, func(a, b *work) int { return a.Began.Compare(b.Began) })
	var current *episode
	for _, w := range works {
		if current == nil || w.Began.Sub(current.Ended) > quietGap {
			current = &episode{Began: w.Began, Ended: w.Began}
			all = append(all, current)
		}
		current.works = append(current.works, w)
		if w.Ended.After(current.Ended) {
			current.Ended = w.Ended
		}
	}
	if len(all) > shownEpisodes {
		all = slices.Delete(all, 1, len(all)-shownEpisodes+1)
	}
	for _, e := range all {
		e.markCriticalPath()
	}
	return all
}

// markCriticalPath walks back from the work that ended last, through what each had to wait for.
func (e *episode) markCriticalPath() {
	for w := e.latest(func(*work) bool { return true }); w != nil; w = e.awaitedBy(w) {
		w.Critical, e.Path = true, append(e.Path, w)
	}
	slices.Reverse(e.Path)
}

// awaitedBy infers from the times alone. A task waited for whatever ended last before it. A step waited
// for its host's previous step, unless the host then stood at a barrier until a task had ended.
func (e *episode) awaitedBy(w *work) *work {
	before := func(o *work) bool { return !o.Critical && !o.Ended.After(w.Began) }
	if w.isTask() {
		return e.latest(before)
	}
	own := e.latest(func(o *work) bool { return before(o) && o.Host == w.Host && !o.isTask() })
	task := e.latest(func(o *work) bool { return before(o) && o.isTask() })
	if own == nil || (task != nil && task.Ended.After(own.Ended) && w.Began.Sub(own.Ended) > ownGap) {
		return task
	}
	return own
}

func (e *episode) latest(among func(*work) bool) (found *work) {
	for _, w := range e.works {
		if among(w) && (found == nil || !w.Ended.Before(found.Ended)) {
			found = w
		}
	}
	return found
}
