package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/journal"
)

// newLog writes to the journal under systemd, and otherwise to stderr.
func newLog(stderr io.Writer) *slog.Logger {
	if underSystemd, _ := journal.StderrIsJournalStream(); underSystemd && journal.Enabled() {
		return slog.New(journalHandler{send: journal.Send})
	}
	return slog.New(slog.NewTextHandler(stderr, nil))
}

// journalHandler gives each attribute a field, SEALER_NAME, and also puts it in the message, which is all that journalctl shows.
type journalHandler struct {
	send  func(message string, priority journal.Priority, fields map[string]string) error
	attrs []slog.Attr
}

func (journalHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}

func (h journalHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Concat(h.attrs, attrs)
	return h
}

// WithGroup changes nothing, since the journal's fields are flat.
func (h journalHandler) WithGroup(string) slog.Handler { return h }

func (h journalHandler) Handle(_ context.Context, r slog.Record) error {
	message, fields := r.Message, map[string]string{}
	for _, a := range slices.Concat(h.attrs, slices.Collect(r.Attrs)) {
		value := a.Value.Resolve().String()
		fields["SEALER_"+strings.ToUpper(a.Key)] = value
		if strings.ContainsAny(value, " \n") {
			value = fmt.Sprintf("%q", value)
		}
		message += " " + a.Key + "=" + value
	}
	priority := journal.PriInfo
	if r.Level >= slog.LevelError {
		priority = journal.PriErr
	} else if r.Level >= slog.LevelWarn {
		priority = journal.PriWarning
	}
	return h.send(message, priority, fields)
}
