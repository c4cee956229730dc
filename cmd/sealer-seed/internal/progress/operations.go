package progress

import (
	"fmt"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// operationText follows the operation's name. It has more than one line only if the cause of a halt has.
func operationText(op plan.Operation) string {
	text := fmt.Sprintf("%d of %d host(s) done", op.Done, op.Total)
	if op.Detail != "" {
		text += " (" + op.Detail + ")"
	}
	if op.Halted != "" {
		text += "; halted: " + op.Halted
	}
	return Printable(text)
}

func operationSummary(op plan.Operation) string {
	summary, _, _ := strings.Cut(operationText(op), "\n")
	return summary
}

func operationParagraph(op plan.Operation) string { return op.Name + ": " + operationText(op) }

// operationLines are those of a live display.
func operationLines(ops []plan.Operation) (lines []line) {
	for _, op := range ops {
		l := line{text: op.Name + ": " + operationSummary(op)}
		if op.Halted != "" {
			l.style = red
		}
		lines = append(lines, l)
	}
	return lines
}
