package planner

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

var (
	testVIP    = netip.MustParseAddr("192.0.2.100")
	testRanges = plan.AddressRanges{plan.RangeOf(netip.MustParsePrefix("192.0.2.208/28"))}
)

func floatingSpec() plan.Spec {
	s := testSpec(3, 1)
	s.ControlPlaneVIP, s.LoadBalancer.Addresses = testVIP, testRanges
	return s
}

func TestAMasterStandsAsideOnlyInItsSlotAndBeforeItRestarts(t *testing.T) {
	c := installed(t, floatingSpec())
	c.run()
	c.edit(func(s *plan.Spec) { s.Kubernetes.AuditLog = true })
	aside := map[string]bool{}
	for range 20 {
		for _, task := range c.decide() {
			c.finish(task)
		}
		for id, p := range c.s.Plans {
			input, _ := plan.InputOf[plan.FloatingInput](p, plan.FloatAddresses)
			want(t, id+" standing aside", input.StandAside, c.s.Slots[id].Stage == fsm.Changing)
			aside[id] = aside[id] || input.StandAside
			c.converge(id)
		}
	}
	want(t, "who stood aside", fmt.Sprint(aside), "map[m1:true m2:true m3:true w1:false]")
	steps := c.s.Plans["m1"].Steps
	proxy := slices.IndexFunc(steps, func(s plan.Step) bool { return s.Kind == plan.ServeAPIProxy })
	want(t, "the step after the proxy's", steps[proxy+1].Kind, plan.FloatAddresses)
	input, _ := plan.InputOf[plan.ControlPlaneInput](c.s.Plans["m1"], plan.WriteControlPlane)
	want(t, "the VIP in the certificate", slices.Contains(input.SANs, testVIP.String()), true)

	c.edit(func(s *plan.Spec) { s.Hosts[2].Removal = plan.Removed })
	c.decide()
	leaving, _ := plan.InputOf[plan.FloatingInput](c.s.Plans["m3"], plan.FloatAddresses)
	want(t, "a master that leaves standing aside", leaving.StandAside, true)
}

func TestAddressesThatDoNotWorkKeepTheClusterFromBeingReady(t *testing.T) {
	working := plan.FloatingReport{HeldVIP: testVIP, Announces: testRanges, Allocates: testRanges}
	edited := plan.AddressRanges{plan.RangeOf(netip.MustParsePrefix("192.0.2.9/32"))}
	type reports = map[string]plan.FloatingReport
	for words, heard := range map[string]reports{
		"":                                 {"m2": working},
		"a master to hold controlPlaneVIP": {"w1": working},
		"192.0.2.1: in use":                {"m1": {VIPProblem: "in use"}},
		"192.0.2.4: no socket":             {"m2": working, "w1": {Problem: "no socket"}},
		"can announce 192.0.2.208-":        {"m2": {HeldVIP: testVIP, Allocates: testRanges}},
		"a master to allocate":             {"m2": {HeldVIP: testVIP}, "w1": working},
		"allocate from 192.0.2.9":          {"m2": {HeldVIP: testVIP, Announces: testRanges, Allocates: edited}},
	} {
		c := installed(t, floatingSpec())
		c.run()
		for id, floating := range heard {
			report := c.o.Reports[id].Report
			report.Floating = floating
			c.hear(id, report)
		}
		status := NewDesired(c.s).Summarize(c.o)
		said := fmt.Sprint(status.Waiting, status.Failure)
		if status.Ready != (words == "") || status.Settled != status.Ready || !strings.Contains(said, words) {
			t.Errorf("%q: ready is %t, with %s", words, status.Ready, said)
		}
	}
}

func TestTakingAnAddressAwayIsALossAndAddingOneRestartsNothing(t *testing.T) {
	before, next := floatingSpec(), floatingSpec()
	next.LoadBalancer.Addresses = plan.AddressRanges{plan.RangeOf(netip.MustParsePrefix("192.0.2.192/27"))}
	review, err := ReviewSpec(before, next, nil)
	want(t, "a wider range", fmt.Sprint(err, review.Disrupts, Weakenings(before.Settings, next.Settings)), "<nil> false []")
	want(t, "a narrower one", fmt.Sprint(Weakenings(next.Settings, before.Settings)),
		"[drop 192.0.2.192-192.0.2.207 from loadBalancer.addresses, and so from any Service]")
	want(t, "the losses of turning both off", len(Weakenings(before.Settings, plan.Settings{})), 2)

	next.Hosts[3].IP, next.Hosts[2].IP = netip.MustParseAddr("192.0.2.200"), testVIP
	want(t, "the hosts in the way", len(floatingConflicts(next)), 2)
}

// Anyone who may make Services decides how many there are, and a webhook how long their problems are.
func TestThousandsOfServicesLeaveAMastersReportSmall(t *testing.T) {
	for _, troubled := range []int{1, 2000} {
		services := make([]plan.BalancedService, 3000)
		for i := range services {
			services[i] = plan.BalancedService{Name: fmt.Sprint("shop/web-", i), Addresses: []plan.HeldAddress{{Address: testVIP, Holder: "w1"}}}
			if i >= len(services)-troubled {
				services[i].Problem = strings.Repeat("no ", 4000)
			}
		}
		c := installed(t, floatingSpec())
		c.run()
		report := c.o.Reports["m2"].Report
		report.Floating = plan.FloatingReport{HeldVIP: testVIP, Announces: testRanges, Allocates: testRanges}
		report.Floating.ListServices(services)
		if encoded, err := json.Marshal(report); err != nil || len(encoded) > 16<<10 {
			t.Fatalf("the report takes %d bytes: %v", len(encoded), err)
		}
		c.hear("m2", report)
		status := NewDesired(c.s).Summarize(c.o)
		warnings := strings.Join(status.Warnings, "\n")
		want(t, "the Services, listed or not", len(status.Services)+status.Unlisted, len(services))
		want(t, "a warning of the first problem", strings.Contains(warnings, fmt.Sprint("shop/web-", len(services)-troubled, ": no")), true)
		want(t, "a warning of unlisted problems", strings.Contains(warnings, "more Services"), troubled > 1)
	}
}
