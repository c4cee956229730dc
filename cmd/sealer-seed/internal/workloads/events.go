package workloads

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Events gives a line for each of the latest events of all namespaces, oldest first. With a node, it gives only
// those that concern that Node or that its kubelet has reported.
func Events(ctx context.Context, get API, node string, latest int) (string, error) {
	type entry struct {
		at   time.Time
		line string
	}
	var entries []entry
	err := each(ctx, get, "events", url.Values{}, func(e corev1.Event) {
		about := e.InvolvedObject
		if node != "" && e.Source.Host != node && (about.Kind != "Node" || about.Name != node) {
			return
		}
		at, count := cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time), e.Count
		if e.Series != nil {
			at, count = e.Series.LastObservedTime.Time, e.Series.Count
		}
		line := fmt.Sprintf("%s  %-7s  %s %s: %s: %s", at.UTC().Format(time.RFC3339), e.Type, about.Kind, path.Join(about.Namespace, about.Name),
			e.Reason, indented(e.Message))
		if count > 1 {
			line += fmt.Sprintf(" (%d times)", count)
		}
		entries = append(entries, entry{at, line})
	})
	slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })
	var text strings.Builder
	for _, e := range entries[max(0, len(entries)-latest):] {
		fmt.Fprintln(&text, e.line)
	}
	return text.String(), err
}

// indented keeps the later lines of a message from passing for lines of ours.
func indented(message string) string {
	return strings.ReplaceAll(strings.TrimSpace(message), "\n", "\n    ")
}
