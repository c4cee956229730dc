//go:build e2e && bench

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// The tests named TestBench print the figures of docs/performance.md. They fail only if the work does.

func seconds(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds()
}

// figures is a table that is printed when its test ends.
type figures struct{ rows []string }

func newFigures(t *testing.T) *figures {
	f := &figures{rows: []string{"| What | Measured | Baseline | Ratio | Goal |", "|---|---|---|---|---|"}}
	worked, stolen := cpuTicks(t)
	t.Cleanup(func() {
		nowWorked, nowStolen := cpuTicks(t)
		fmt.Printf("%s\nThe hypervisor withheld %.0f%% of the CPU time that was asked for.\n",
			strings.Join(f.rows, "\n"), 100*(nowStolen-stolen)/(nowWorked-worked+nowStolen-stolen))
	})
	return f
}

func cpuTicks(t *testing.T) (worked, stolen float64) {
	ticks := strings.Fields(local(t, "awk", "NR == 1 { print $2 + $3 + $4 + $7 + $8, $9 }", "/proc/stat"))
	return number(t, ticks[0]), number(t, ticks[1])
}

// ratio notes a figure whose goal, unless zero, is a ratio to the baseline.
func (f *figures) ratio(what, unit string, measured, baseline, goal float64) {
	f.note(what, unit, measured, baseline, verdict(measured/baseline, goal, ""))
}

// limit notes a figure whose goal, unless zero, is in its own unit.
func (f *figures) limit(what, unit string, measured, baseline, goal float64) {
	f.note(what, unit, measured, baseline, verdict(measured, goal, " "+unit))
}

func (f *figures) note(what, unit string, measured, baseline float64, goal string) {
	compared := " |"
	if baseline > 0 {
		compared = fmt.Sprintf("%.1f %s | %.2f", baseline, unit, measured/baseline)
	}
	f.rows = append(f.rows, fmt.Sprintf("| %s | %.1f %s | %s | %s |", what, measured, unit, compared, goal))
}

func verdict(value, goal float64, unit string) string {
	switch {
	case goal == 0:
		return ""
	case value > goal:
		return fmt.Sprint(goal, unit, ", missed")
	}
	return fmt.Sprint(goal, unit)
}

func number(t *testing.T, text string) float64 {
	t.Helper()
	value, err := strconv.ParseFloat(text, 64)
	check(t, err)
	return value
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
