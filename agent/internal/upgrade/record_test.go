package upgrade

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/agent/internal/host"
)

const recordName = "dir/upgrade/upgrade.json"

func TestTheRecordSaysItsVersion(t *testing.T) {
	m := newMachine(t)
	for i, action := range upgrade[:2] {
		m.run(upgrade[i:i+1], -1)
		var stored map[string]any
		m.must(json.Unmarshal([]byte(m.files()[recordName]), &stored))
		if stored["version"] != 1.0 {
			t.Errorf("after %s it is %v", action, stored)
		}
	}
}

func TestTheRecordMayHaveFieldsOfAnotherBuild(t *testing.T) {
	m := newMachine(t)
	m.write(recordName, `{"version": 1, "previous": "sha256:0", "started": true, "later": 1, "presence": {"agentID": "a", "later": 1}}`)
	if r, err := m.Pending(); err != nil || r == nil || !r.Started || r.Info.AgentID != "a" {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestARecordOfAnotherVersionIsNotActedOn(t *testing.T) {
	for _, version := range []string{`"version": 2, `, ""} {
		m := newMachine(t)
		m.run(upgrade[:1], -1)
		m.write(recordName, `{`+version+`"previous": "sha256:0"}`)
		for _, action := range append(upgrade, rollback...) {
			if _, err := m.steps(t.Context(), action, request); err == nil || !strings.Contains(err.Error(), "this agent reads version 1") {
				t.Errorf("with {%s…}, %s gave %v", version, action, err)
			}
		}
	}
}

// A later build writes its record before it installs itself, and the power may fail in between.
func TestTheOldAgentStartsBesideARecordOfALaterVersion(t *testing.T) {
	m := newMachine(t)
	installed, err := host.Local.Digest(m.Binary)
	m.must(err)
	m.write(recordName, `{"version": 2, "previous": "`+string(installed)+`", "started": "never"}`)
	if r, err := m.Pending(); r != nil || err != nil {
		t.Errorf("got %+v, %v", r, err)
	}
}
