package firewall

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/internal/command"
	"github.com/sealer-seed/sealer/transport/api"
)

type ufw struct{}

func (ufw) name() string { return "ufw" }

var ufwEnabled = regexp.MustCompile(`(?im)^ENABLED=["']?yes`)

// active reads the setting that ufw itself goes by, since running ufw leaves a lock file.
func (ufw) active(context.Context) bool {
	config, _ := os.ReadFile("/etc/ufw/ufw.conf")
	return ufwEnabled.Match(config) && installed("ufw")
}

var ufwFiltersIPv6 = regexp.MustCompile(`(?im)^IPV6=["']?yes`)

// UFWDropsIPv6 reports whether ufw is on and has no IPv6 rules. It then lets IPv6 pass only on loopback, and refuses any rule for it.
func UFWDropsIPv6(ctx context.Context) bool {
	defaults, _ := os.ReadFile("/etc/default/ufw")
	return ufw{}.active(ctx) && !ufwFiltersIPv6.Match(defaults)
}

func installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func (u ufw) rules(ctx context.Context, request api.InstallRequest) (needed, missing []rule, err error) {
	shown, err := command.Run(ctx, "ufw", "show", "added")
	if err != nil {
		return nil, nil, err
	}
	for _, text := range ufwRules(request) {
		r := rule{Firewall: u.name(), Text: text}
		needed = append(needed, r)
		if !ufwDecides(shown, text) {
			missing = append(missing, r)
		}
	}
	return needed, missing, nil
}

// ufwRules words the rules exactly as `ufw show added` does.
func ufwRules(request api.InstallRequest) []string {
	var rules []string
	for _, protocol := range []string{"tcp", "udp"} {
		var numbers []string
		for _, port := range servedPorts(request) {
			if port.Protocol == protocol {
				numbers = append(numbers, strconv.Itoa(int(port.Number)))
			}
		}
		rules = append(rules, fmt.Sprintf("allow to %s port %s proto %s", request.IP, strings.Join(numbers, ","), protocol))
	}
	for _, prefix := range request.Network.PodRanges() {
		pods := prefix.String()
		rules = append(rules, "allow from "+pods, "route allow from "+pods, "route allow to "+pods)
	}
	return rules
}

var ufwVerdict = regexp.MustCompile(`\b(allow|deny|reject|limit)( log(-all)?)?`)

// ufwDecides reports whether a shown rule is about the same traffic. Whatever
// its verdict or comment, ufw would overwrite that rule rather than add ours.
func ufwDecides(shown, text string) bool {
	for line := range strings.Lines(shown) {
		line, _, _ = strings.Cut(strings.TrimSpace(line), " comment ")
		if ufwVerdict.ReplaceAllString(line, "allow") == "ufw "+text {
			return true
		}
	}
	return false
}

func (ufw) add(ctx context.Context, rules []rule) error {
	for _, r := range rules {
		if _, err := command.Run(ctx, "ufw", append(strings.Fields(r.Text), "comment", "sealer")...); err != nil {
			return err
		}
	}
	return nil
}

func (ufw) remove(ctx context.Context, rules []rule) error {
	if !installed("ufw") {
		return nil
	}
	for _, r := range rules {
		if _, err := command.Run(ctx, "ufw", strings.Fields(strings.Replace(r.Text, "allow", "delete allow", 1))...); err != nil {
			return err
		}
	}
	return nil
}
