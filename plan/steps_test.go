package plan

import (
	"encoding/json"
	"testing"
)

func TestAStoredStepWithTwoInputsIsRefused(t *testing.T) {
	for _, stored := range []string{
		`{"kind": "retire-etcd", "etcd": {}, "restart": {}}`,
		`{"kind": "leave", "etcd": {}, "restart": {}}`,
	} {
		if err := json.Unmarshal([]byte(stored), new(Step)); err == nil {
			t.Errorf("%s is read", stored)
		}
	}
}
