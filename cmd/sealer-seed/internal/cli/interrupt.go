package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sealer-seed/sealer/internal/scratch"
)

const (
	// gracePeriod is how long an interrupted command has to return by itself.
	gracePeriod = time.Second
	// cleanUpLimit ends the wait for a disk or a terminal that hangs. The next run removes the files that stay.
	cleanUpLimit = 15 * time.Second
)

var errInterrupted = errors.New("interrupted")

// interruptible runs work, whose context ends at the first Ctrl-C or SIGTERM. Work that takes no notice, such as a read
// of a pipe, is abandoned after the grace period: its temporary files are removed, and the caller must exit.
// Work that may have hosts to clean up is abandoned only at a second signal. Signals stay caught until the process exits.
func (a *app) interruptible(work func(context.Context) int) (exitCode int) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	done := make(chan int, 1)
	go func() { done <- work(ctx) }()

	select {
	case exitCode = <-done:
		return exitCode
	case <-signals:
		cancel(errInterrupted)
	}
	for waiting, grace := true, time.After(gracePeriod); waiting; {
		select {
		case exitCode = <-done:
			return exitCode
		case <-signals:
			waiting = false
		case <-grace:
			waiting = a.reachesHosts.Load()
			if waiting {
				go a.note("\nstopping; interrupt again to exit without cleaning up the hosts") // a full pipe must not hold up the signals
			}
		}
	}
	cleaned := make(chan struct{})
	go func() {
		defer close(cleaned)
		scratch.RemoveAll()
		_ = a.printDocument(endingOf(errInterrupted)) // the exit code tells too
		fmt.Fprintln(a.stderr, "\nerror:", errInterrupted)
	}()
	select {
	case <-cleaned:
	case <-time.After(cleanUpLimit):
	}
	return exitFailed
}
