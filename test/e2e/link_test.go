//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"
)

// laptopRule adds a rule for what the laptop sends, until the test ends or undo is called.
func laptopRule(t *testing.T, table, rule string) (undo func()) {
	t.Helper()
	return labRule(t, table, "output", rule)
}

func labRule(t *testing.T, table, hook, rule string) (undo func()) {
	t.Helper()
	local(
		t,
		"nft",
		fmt.Sprintf(
			"add table ip %[1]s; delete table ip %[1]s; table ip %[1]s { chain rules { type filter hook %s priority 0; %s; }; }",
			table,
			hook,
			rule,
		),
	)
	undo = func() { local(t, "nft", fmt.Sprintf("add table ip %[1]s; delete table ip %[1]s", table)) }
	t.Cleanup(undo)
	return undo
}

// counted reads a figure, "bytes" or "packets", from each counter of a table.
func counted(t *testing.T, table, figure string) (counts []int64) {
	t.Helper()
	for _, match := range regexp.MustCompile(figure+` (\d+)`).FindAllStringSubmatch(local(t, "nft", "list table ip "+table), -1) {
		count, err := strconv.ParseInt(match[1], 10, 64)
		check(t, err)
		counts = append(counts, count)
	}
	return counts
}

// meterSSH counts the bytes that the laptop sends to the site's SSH ports.
func (s *site) meterSSH(t *testing.T) (read func() int64) {
	t.Helper()
	laptopRule(t, "ssh_bytes", "ip daddr { "+addresses(s.hosts())+" } tcp dport 22 counter")
	return func() int64 { return counted(t, "ssh_bytes", "bytes")[0] }
}

// bridge is the laptop's link to the site.
func (s *site) bridge(t *testing.T) (name, address string) {
	t.Helper()
	route := regexp.MustCompile(`dev (\S+) src (\S+)`).FindStringSubmatch(local(t, "ip", "route", "get", s.masters[0].IP.String()))
	return route[1], route[2]
}

func (s *site) cutLaptopOff(t *testing.T) (reconnect func()) {
	return laptopRule(t, "cut", "ip daddr { "+addresses(s.hosts())+" } drop")
}

// throttle caps the laptop's link to the site. Its queue is deep enough to drop nothing.
func (s *site) throttle(t *testing.T, rate string) (undo func()) {
	t.Helper()
	link, _ := s.bridge(t)
	local(t, "tc", "qdisc", "replace", "dev", link, "root", "tbf", "rate", rate, "burst", "1mb", "limit", "64mb")
	return func() { local(t, "tc", "qdisc", "del", "dev", link, "root") }
}
