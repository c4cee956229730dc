package progress

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/text/width"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
	"github.com/sealer-seed/sealer/transport/swarm"
)

// style is the escape sequence that starts a line's look.
type style string

const (
	plain style = ""
	bold  style = "\x1b[1m"
	red   style = "\x1b[31m"
	green style = "\x1b[32m"
	reset       = "\x1b[0m"
)

// roomForDetail is how much of a row must be left for what a host is doing; the Nodes' names give way to it.
const roomForDetail = 36

type line struct {
	text  string
	style style
}

// frame lays out a live display within the columns and rows given.
func frame(status plan.Status, upload swarm.UploadProgress, elapsed time.Duration, columns, rows int) (lines []line) {
	if done := upload.Sent + upload.Present; done < upload.Total {
		lines = append(lines, line{text: fmt.Sprintf("image: %d%% of %d MiB uploaded", percent(done, upload.Total), upload.Total>>20)})
	}
	if len(status.Hosts) > 0 {
		summary := summaryLines(status, elapsed)
		lines = slices.Concat(lines, hostRows(status.Hosts, columns, rows-len(lines)-len(summary)), summary)
	}
	lines = lines[max(0, len(lines)-rows):]
	for i := range lines {
		lines[i].text = cut(lines[i].text, columns)
	}
	return lines
}

func summaryLines(status plan.Status, elapsed time.Duration) []line {
	lines := []line{{text: phaseCounts(status.Hosts), style: bold}}
	for _, b := range status.Barriers {
		lines = append(lines, line{text: barrierLine(b)})
	}
	lines = append(lines, operationLines(status.Operations)...)
	last := line{text: fmt.Sprintf("%s, %s", elapsed.Round(time.Second), leadership(status))}
	if what := clusterDetail(status); what != "" {
		last.text += "; " + what
	}
	if status.Failure != nil || !status.Quorum {
		last.style = red
	}
	return append(lines, last)
}

// hostRows shows, if not all fit, the hosts in trouble and then those that are furthest behind.
func hostRows(hosts []plan.HostStatus, columns, rows int) (lines []line) {
	all := len(hosts)
	if all+1 > rows {
		hosts = lists.Filter(hosts, func(h plan.HostStatus) bool { return !h.Done || troubled(h) })
		slices.SortStableFunc(hosts, byUrgency)
		hosts = hosts[:max(0, min(len(hosts), rows-2))]
	}
	if len(hosts) == 0 {
		return nil
	}
	table := hostTable(hosts, columns-roomForDetail)
	lines = append(lines, line{text: table[0], style: bold})
	for i, h := range hosts {
		l := line{text: table[i+1]}
		if troubled(h) {
			l.style = red
		} else if h.Done {
			l.style = green
		}
		lines = append(lines, l)
	}
	if all > len(hosts) {
		lines = append(lines, line{text: fmt.Sprintf("and %d more", all-len(hosts))})
	}
	return lines
}

func byUrgency(a, b plan.HostStatus) int { return urgency(a) - urgency(b) }

func urgency(h plan.HostStatus) int {
	if troubled(h) {
		return -1
	}
	return slices.Index(phases, h.Phase)
}

// wrap breaks long lines between words, and indents what it carries over. It ends with a line break.
func wrap(text string, columns int) string {
	const indent = "    "
	var wrapped strings.Builder
	for l := range strings.SplitSeq(text, "\n") {
		if len(l) >= columns {
			l = strings.ReplaceAll(wordwrap.WrapString(l, uint(max(columns-1-len(indent), 1))), "\n", "\n"+indent)
		}
		wrapped.WriteString(l + "\n")
	}
	return wrapped.String()
}

func cut(text string, columns int) string {
	for i, r := range text {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns--
		}
		columns--
		if columns < 0 {
			return text[:i]
		}
	}
	return text
}
