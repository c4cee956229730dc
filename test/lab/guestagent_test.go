//go:build linux

package lab

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
)

// scriptedGuest prints the next of answers for each request, with the request's id for ID. Then it falls silent.
func scriptedGuest(t *testing.T, answers ...string) *guestAgent {
	agent := &guestAgent{socket: filepath.Join(t.TempDir(), "agent")}
	listener, err := net.Listen("unix", agent.socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { agent.hangUp(); listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		for requests := bufio.NewScanner(conn); requests.Scan(); {
			var request struct{ ID int }
			if json.Unmarshal(bytes.TrimPrefix(requests.Bytes(), []byte{0xff}), &request) == nil && len(answers) > 0 {
				fmt.Fprintln(conn, strings.ReplaceAll(answers[0], "ID", fmt.Sprint(request.ID)))
				answers = answers[1:]
			}
		}
	}()
	return agent
}

const processStarted = `{"id": ID, "return": {"pid": 7}}`

func TestExecPassesOverAnswersToEarlierRequests(t *testing.T) {
	agent := scriptedGuest(t,
		`ted": true}}`+"\n"+`{"error": {"desc": "JSON parse error"}}`+"\n"+processStarted,
		`{"id": ID, "return": {"exited": false}}`,
		`{"id": -1, "return": {"exited": true, "exitcode": 1}}`+"\n"+`{"id": ID, "return": {"exited": true, "exitcode": 0, "out-data": "b3V0"}}`)
	if stdout, err := agent.exec(t.Context(), nil, "echo"); stdout != "out" || err != nil {
		t.Errorf("got %q, %v", stdout, err)
	}
}

func TestExecFailsUnlessTheCommandSucceeds(t *testing.T) {
	for answer, want := range map[string]string{
		`"return": {"exited": true, "exitcode": 3, "err-data": "ZXJy"}`:    "status 3: err",
		`"return": {"exited": true, "signal": 9}`:                          "signal 9",
		`"return": {"exited": true, "exitcode": 0, "out-truncated": true}`: "printed more",
		`"error": {"desc": "process 7 does not exist"}`:                    "process 7 does not exist",
	} {
		_, err := scriptedGuest(t, processStarted, `{"id": ID, `+answer+`}`).exec(t.Context(), nil, "echo")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", answer, err, want)
		}
	}
}

func TestASilentGuestHoldsNoRequestPastItsContext(t *testing.T) {
	agent := scriptedGuest(t, `{"id": ID, "return": {}}`)
	if err := agent.call(t.Context(), "guest-ping", struct{}{}, new(any)); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := agent.exec(ctx, nil, "echo"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
