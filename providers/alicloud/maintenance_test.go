package alicloud_test

import (
	"testing"

	"github.com/sealer-seed/sealer/providers"
	standin "github.com/sealer-seed/sealer/test/standin/alicloud"
)

func TestAnInstanceThatIsLeftOffIsNotStarted(t *testing.T) {
	t.Parallel()
	account, file := standin.New(), pools(t, 1, 2)
	ensure(t, account, file)
	for _, instance := range account.Resources("Instance") {
		_, err := account.Do("StopInstance", "InstanceId", instance.ID)
		check(t, err)
	}
	l := newLaptop(t, account, file)
	l.Cloud.(providers.Starter).LeaveOff([]string{"c-node-2"})
	_, err := l.Ensure(t.Context(), file)
	check(t, err)
	machines, err := l.Find(t.Context(), file)
	check(t, err)
	equal(t, "stopped", namesOf(machines, func(m providers.Machine) bool { return m.Stopped }), []string{"c-node-2"})
}
