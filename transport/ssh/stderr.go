package ssh

import (
	"bytes"
	"strings"
)

const tailBytes = 4096

// stderrTail keeps the end of a standard error. Until the launcher's marker it watches for sudo's
// prompt, and at the marker it forgets what came before. Read it only after the session has ended.
type stderrTail struct {
	marker   []byte
	onPrompt func()
	started  bool
	text     []byte
}

func (t *stderrTail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	if !t.started {
		if _, after, found := bytes.Cut(t.text, t.marker); found {
			t.text, t.started = after, true
		}
	}
	for !t.started && bytes.Contains(t.text, []byte(sudoPrompt)) {
		t.text = bytes.Replace(t.text, []byte(sudoPrompt), nil, 1)
		t.onPrompt()
	}
	t.text = t.text[max(0, len(t.text)-tailBytes):]
	return len(p), nil
}

func (t *stderrTail) String() string { return strings.TrimSpace(string(t.text)) }
