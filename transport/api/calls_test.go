package api

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"
)

func TestACallLeavesWhatFollowsItsRequest(t *testing.T) {
	sent := Snapshot{SHA256: "ab", Size: 3}
	in := bufio.NewReader(strings.NewReader(string(CallStageRestore.Line(sent)) + "\n{\x00"))
	var out strings.Builder
	err := CallStageRestore.Serve(t.Context(), in, &out, func(_ context.Context, got Snapshot) (None, error) {
		data, err := io.ReadAll(in)
		if got != sent || string(data) != "\n{\x00" {
			t.Errorf("got %+v, and then %q", got, data)
		}
		return None{}, err
	})
	if _, unread := Decode[None]([]byte(out.String())); err != nil || unread != nil {
		t.Errorf("it answered %q: %v, %v", &out, err, unread)
	}
}

// A recovery with no rejoining masters drops them all.
func TestARequestThatIsNotWholeIsNotCarriedOut(t *testing.T) {
	for _, input := range []string{"", "\n", `["a"`, `["a"]`, "{}\n"} {
		in := bufio.NewReader(strings.NewReader(input))
		err := CallRecover.Serve(t.Context(), in, io.Discard, func(context.Context, []string) (None, error) {
			return None{}, nil
		})
		if err == nil {
			t.Errorf("%q was carried out", input)
		}
	}
}
