package fsm

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func TestEveryChangeIsStoredUnderItsName(t *testing.T) {
	for name, change := range changeTypes {
		data, err := json.Marshal(Stored{change})
		var read Stored
		if err == nil {
			err = json.Unmarshal(data, &read)
		}
		if err != nil || !strings.HasPrefix(string(data), `{"`+name+`":`) || !reflect.DeepEqual(read.Change, change) {
			t.Errorf("%s is stored as %s, and read as %#v: %v", name, data, read.Change, err)
		}
	}
}

func TestAChangeOfALaterReleaseIsRefused(t *testing.T) {
	for stored, novelty := range map[string]string{
		`{"reboot":{}}`:                                                           "reboot",
		`{"setTurn":{"turn":{"novel":1}}}`:                                        "novel",
		`{"openAPI":true,"seeNetwork":true}`:                                      "seeNetwork",
		`{"setPlans":[{"steps":[{"kind":"start-kubelet","novel":1}]}]}`:           "novel",
		`{"setPlans":[{"steps":[{"kind":"start-kubelet","input":{"novel":1}}]}]}`: "novel",
		`{"setPlans":[{"steps":[{"kind":"pull-images","input":{"novel":1}}]}]}`:   "pull-images",
	} {
		if err := json.Unmarshal([]byte(stored), new(Stored)); err == nil || !strings.Contains(err.Error(), novelty) {
			t.Errorf("%s gave %v", stored, err)
		}
	}
}
