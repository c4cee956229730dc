//go:build unix

package product

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan/kubefile"
)

func TestNoProcessOutlastsItsRun(t *testing.T) {
	const child = "(trap '' INT TERM; echo started; sleep 120) & "
	for text, interrupted := range map[string]bool{child + "wait": true, child + "until [ -e $Go ]; do sleep 0.1; done": false} {
		w := newWorkshop(t)
		output, end, err := os.Pipe()
		check(t, err)
		defer output.Close()
		w.AllowRun, w.Output, w.Architectures = true, end, []string{"amd64"}
		goAhead := w.Context + "/go"
		t.Setenv("Go", goAhead)
		instructions, err := kubefile.Parse("K", []byte("FROM base\nRUN "+text))
		check(t, err)
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		go func() {
			_, _ = bufio.NewReader(output).ReadString('\n')
			if interrupted {
				interrupt()
			}
			_ = os.WriteFile(goAhead, nil, 0o600)
		}()
		_, err = Build(ctx, w.store, instructions, w.Options)
		equal(t, errors.Is(err, context.Canceled), interrupted)
		equal(t, err == nil, !interrupted)

		// The output ends once no process has it.
		check(t, end.Close())
		check(t, output.SetReadDeadline(time.Now().Add(time.Minute)))
		if _, err := io.ReadAll(output); err != nil {
			t.Errorf("%s left its child: %v", text, err)
		}
	}
}
