package alicloud_test

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	standin "github.com/sealer-seed/sealer/test/standin/alicloud"
)

// open lists the security group's rules as PORTS FROM.
func open(account *standin.Server) (rules []string) {
	for _, rule := range requested(account, "SecurityGroup", standin.Rules) {
		rules = append(rules, strings.Join(strings.Fields(rule)[:2], " "))
	}
	return rules
}

// arrive is a seed that has found the hosts.
func arrive(t *testing.T, account *standin.Server, file *clusterfile.File, want providers.Access) *laptop {
	t.Helper()
	l := newLaptop(t, account, file)
	_, err := l.Find(t.Context(), file)
	check(t, err)
	access, err := l.Access(t.Context())
	check(t, err)
	equal(t, "access", access, want)
	return l
}

func from(address string) func() (netip.Addr, error) {
	return func() (netip.Addr, error) { return netip.ParseAddr(address) }
}

func TestANewClusterWithoutAllowFromAdmitsOnlyItsSeeds(t *testing.T) {
	t.Parallel()
	account, file := standin.New(), pools(t, 1, 0)
	ensure(t, account, file)
	equal(t, "at first", open(account), nil)
	check(t, arrive(t, account, file, providers.AccessPending).Admit(t.Context(), func() (netip.Addr, error) {
		equal(t, "during the login", open(account), []string{"22/22 0.0.0.0/0"})
		return netip.ParseAddr("192.0.2.1")
	}))
	later := arrive(t, account, file, providers.AccessBySeed)
	check(t, later.Admit(t.Context(), from("192.0.2.2")))
	_, err := later.Ensure(t.Context(), file)
	check(t, err)
	equal(
		t,
		"after two seeds",
		open(account),
		[]string{"22/22 192.0.2.1/32", "22/22 192.0.2.2/32", "6443/6443 192.0.2.1/32", "6443/6443 192.0.2.2/32"},
	)
	equal(t, "the spec's allowFrom", later.Settings().AllowFrom, nil)

	ensure(t, account, pools(t, 1, 0, "alicloud: {allowFrom: [192.0.2.2]}"))
	equal(t, "with allowFrom", open(account), []string{"22/22 192.0.2.2/32", "6443/6443 192.0.2.2/32"})
	arrive(t, account, file, providers.AccessFixed)
}

func TestSSHIsClosedAgainHoweverTheLoginEnds(t *testing.T) {
	t.Parallel()
	account, file := standin.New(), pools(t, 1, 0)
	ensure(t, account, file)
	interrupted := arrive(t, account, file, providers.AccessPending)
	wantError(t, interrupted.Admit(interrupted.ctx, func() (netip.Addr, error) {
		interrupted.die()
		return netip.Addr{}, errors.New("no login")
	}), "no login")
	equal(t, "after an interrupt", open(account), nil)

	check(t, interrupted.Admit(t.Context(), from("192.0.2.1")))
	admitted := open(account)
	for _, next := range []func(){
		func() {
			check(t, arrive(t, account, file, providers.AccessPending).Admit(t.Context(), from("192.0.2.1")))
		},
		func() { ensure(t, account, file) },
	} {
		killed := arrive(t, account, file, providers.AccessBySeed)
		killed.last = killed.calls.Load() + 1
		wantError(t, killed.Admit(killed.ctx, from("192.0.2.2")), "SSH may still be open")
		next()
		equal(t, "after a kill and the next command", open(account), admitted)
	}
}

func TestOnlyTheNewestSeedsStayAdmitted(t *testing.T) {
	t.Parallel()
	account, file := standin.New(), pools(t, 1, 0)
	ensure(t, account, file)
	l := arrive(t, account, file, providers.AccessPending)
	for n := 1; n <= 17; n++ {
		check(t, l.Admit(t.Context(), from(fmt.Sprint("192.0.2.", n))))
	}
	equal(t, "rules", len(open(account)), 2*16)
	equal(t, "the oldest is admitted", slices.Contains(open(account), "22/22 192.0.2.1/32"), false)
}

func TestNoSeedOpensAClusterThatCannotAnswerOrMayBeAnothers(t *testing.T) {
	t.Parallel()
	account, file := standin.New(), pools(t, 1, 0)
	ensure(t, account, file)
	network, err := account.Do("CreateVpc", "CidrBlock", "10.0.0.0/16")
	check(t, err)
	arrive(t, account, pools(t, 1, 0, "alicloud: {vpcID: "+network+"}"), providers.AccessFixed)
	_, err = account.Do("StopInstance", "InstanceId", account.Resources("Instance")[0].ID)
	check(t, err)
	arrive(t, account, file, providers.AccessFixed)
}

func TestAClusterThatIsOpenToAllStaysSo(t *testing.T) {
	t.Parallel()
	account, file := standin.New(), pools(t, 1, 0)
	ensure(t, account, pools(t, 1, 0, "alicloud: {allowFrom: [0.0.0.0/0]}"))
	ensure(t, account, file)
	equal(t, "rules", open(account), []string{"22/22 0.0.0.0/0", "6443/6443 0.0.0.0/0"})
	arrive(t, account, file, providers.AccessFixed)
}
