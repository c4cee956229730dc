package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestACallServesOnlyASeedOfItsFormat(t *testing.T) {
	for format, want := range map[int]string{release.Format: `"HELLO"` + "\n", release.Format + 1: ""} {
		var stdout strings.Builder
		p := &program{root: &cobra.Command{}, stdin: bufio.NewReader(strings.NewReader("\"hello\"\n")), stdout: &stdout, seedFormat: format}
		serve(p, "shout", func(_ context.Context, text string) (string, error) { return strings.ToUpper(text), nil })
		p.root.SetArgs([]string{"shout"})
		p.root.SetOut(io.Discard)
		p.root.SetErr(io.Discard)
		if err := p.root.ExecuteContext(t.Context()); stdout.String() != want || (err == nil) != (want != "") {
			t.Errorf("a seed of format %d got %q: %v", format, &stdout, err)
		}
	}
}

func TestIdentifyTellsDamageFromOtherFailures(t *testing.T) {
	isDamage := map[error]bool{nil: false, fmt.Errorf("read: %w", record.ErrDamaged): true, errors.New("it is damaged"): false}
	for failure, damaged := range isDamage {
		var stdout strings.Builder
		err := writeIdentity(&stdout, api.AgentInfo{AgentID: "a"}, failure)
		info, _ := api.Decode[api.AgentInfo]([]byte(stdout.String()))
		if fmt.Sprint(err) != fmt.Sprint(failure) || info.Damaged != damaged || (info.AgentID != "") != (failure == nil) {
			t.Errorf("with %v it printed %q: %v", failure, &stdout, err)
		}
	}
}
