package seeding

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/transport/ssh"
)

// This file is the seed's side of providers that make hosts.

const bootTimeout = 5 * time.Minute

// ensureHosts has the provider make what is missing, but no first host before the image is at hand.
func (s *Session) ensureHosts(ctx context.Context, obtain imageSource, options *ApplyOptions) error {
	if err := s.find(ctx); err != nil || !s.makesHosts() {
		return err
	}
	if len(s.targets) < s.File.Masters.Count+s.File.Nodes.Count || slices.ContainsFunc(s.targets, func(t *target) bool { return t.Surplus }) {
		if err := s.checkFormatFirst(ctx, options.UpgradeAgents); err != nil {
			return err
		}
	}
	if err := s.askToReplace(options); err != nil {
		return err
	}
	if arch := runtime.GOARCH; len(s.targets) == 0 {
		if s.cloud != nil {
			arch = "amd64"
		}
		if _, err := obtain(ctx, s.File.Image, []string{arch}); err != nil {
			return err
		}
	}
	return s.adopt(ctx, s.provider.Ensure)
}

// adopt takes as targets what a provider has made, once it has booted.
func (s *Session) adopt(ctx context.Context, provide func(context.Context, *clusterfile.File) ([]providers.Machine, error)) error {
	machines, err := provide(ctx, s.File)
	if err == nil {
		err = s.aimAt(machines)
	}
	if err != nil {
		return asInput(err)
	}
	if err := s.gainAccess(ctx, true); err != nil {
		return err
	}
	return each(
		where(s.targets, func(t *target) bool { return t.ReadyFile != "" && !t.Surplus }),
		func(t *target) error { return s.awaitBoot(ctx, t) },
	)
}

func asInput(err error) error {
	if _, mistake := errors.AsType[providers.LoginError](err); mistake {
		return InputError{err}
	}
	return err
}

// awaitBoot also outwaits a login that fails, as the first boot may still be making the user.
func (s *Session) awaitBoot(ctx context.Context, t *target) error {
	const script = `[ -x "$2" ] || { timeout 20 sh -c 'until [ -e "$0" ]; do sleep 0.2; done' "$1" && cat "$1"; }`
	giveUp := time.Now().Add(bootTimeout)
	for {
		// A bastion's refusal stands for the life of its dialer.
		dialer := ssh.NewDialer(ssh.Options{BaseDir: s.Dir})
		host, err := dialer.Dial(ctx, t.login())
		var said []byte
		if err == nil {
			said, err = host.Run(ctx, nil, "sh", "-c", script, "sh", t.ReadyFile, plan.AgentBinary)
		}
		_ = dialer.Close() // it has served
		switch {
		case err == nil && len(said) > 0:
			return fmt.Errorf("%s: %s; delete that instance, and apply again", t.Name, strings.TrimSpace(string(said)))
		// The probe that follows names one that stays out of reach.
		case err == nil || time.Now().After(giveUp):
			return nil
		case !sleep.For(ctx, 2*time.Second):
			return context.Cause(ctx)
		}
	}
}

func (s *Session) outdated() []*target {
	return where(s.targets, func(t *target) bool { return t.Outdated })
}

// askToReplace is asked once, for all the hosts that a new size replaces.
func (s *Session) askToReplace(options *ApplyOptions) error {
	outdated := s.outdated()
	switch {
	case len(outdated) == 0:
		return nil
	case !options.Prune || options.Detach:
		return InputError{
			fmt.Errorf(
				"the Clusterfile gives %s another size, and nothing was changed; add --prune, without --detach, to have them replaced one at a time, with their disks",
				names(outdated),
			),
		}
	}
	question := "replace " + names(outdated) + " one at a time, and delete them with all their data"
	if surplus := where(s.targets, func(t *target) bool { return t.Surplus }); len(surplus) > 0 {
		question += ", as also " + names(surplus)
	}
	options.hostsConfirmed = true
	return options.Confirm(question)
}

// deleteCutOffWorkers deletes the surplus instances that neither the leader nor this machine reaches, before their removal
// is committed. The leader then deletes their Nodes at once, and one that still ran would keep its pods beside their successors.
func (s *Session) deleteCutOffWorkers(ctx context.Context, p proposal) error {
	lost := where(p.surplus, func(t *target) bool { return t.Role == plan.Worker && errors.Is(t.unreachable, ssh.ErrUnreachable) })
	if s.cloud == nil || len(lost) == 0 || p.committed.gateway == nil {
		return nil
	}
	// The question may have stood for a long time.
	now, err := p.committed.gateway.viewSince(ctx, p.committed.status.Generation)
	if err != nil || now.status.Paused || now.status.Generation != p.committed.status.Generation {
		return err
	}
	var unwanted []string
	for _, t := range lost {
		if slices.ContainsFunc(now.status.Hosts, func(h plan.HostStatus) bool { return h.Address == t.Name && h.Unreachable }) {
			unwanted = append(unwanted, t.Name)
		}
	}
	if len(unwanted) == 0 {
		return nil
	}
	return s.provider.Prune(ctx, s.File, unwanted)
}

// cleanScriptsEnded waits for the uninstall of a host that keeps scripts, until that ends or first fails.
const cleanScriptsEnded = `while [ -e "$1" ] && [ "$(systemctl is-active "$2")" = active ]; do sleep 1; done`

// pruneProvider removes no host that the cluster has taken back meanwhile.
func (s *Session) pruneProvider(ctx context.Context, status plan.Status, surplus []*target) error {
	var unwanted []string
	for _, t := range surplus {
		unwanted = append(unwanted, t.Name)
		if slices.ContainsFunc(status.Hosts, func(h plan.HostStatus) bool { return h.Address == t.Name }) {
			return errors.New("someone else has changed the cluster, which now keeps a host that was to go; see `sealer-seed plan`")
		}
	}
	// The leader lets a host go once its agent has stopped, which is before its clean scripts run.
	_ = each(where(surplus, reachable), func(t *target) error {
		_, _ = t.run(
			ctx,
			nil,
			"sh",
			"-c",
			cleanScriptsEnded,
			"sh",
			plan.CleanScripts,
			plan.LeaveUnit,
		) // one that no longer answers goes all the same
		return nil
	})
	if err := s.provider.Prune(ctx, s.File, unwanted); err != nil || s.cloud == nil {
		return err
	}
	// The way in may have moved.
	return s.find(ctx)
}

// previewProvider lists what the provider would make and delete.
func (s *Session) previewProvider(ctx context.Context) (lines []string, err error) {
	if surplus := where(s.targets, func(t *target) bool { return t.Surplus }); len(surplus) > 0 {
		lines = append(lines, "with --prune, delete "+names(surplus))
	}
	if s.cloud != nil {
		made, err := s.cloud.Preview(ctx, s.File)
		return append(lines, made...), asInput(err)
	}
	wanted := where(s.targets, func(t *target) bool { return !t.Surplus })
	have := len(where(wanted, func(t *target) bool { return t.Role == plan.Master }))
	if masters, workers := s.File.Masters.Count-have, s.File.Nodes.Count-(len(wanted)-have); masters+workers > 0 {
		lines = append(lines, fmt.Sprintf("make %d master(s) and %d node(s), and install Kubernetes on them", masters, workers))
	}
	return lines, nil
}

// certSANs adds any public address to the file's.
func (s *Session) certSANs() []string {
	sans := slices.Clone(s.File.CertSANs)
	for _, t := range s.targets {
		if t.PublicIP.IsValid() && !slices.Contains(sans, t.PublicIP.String()) {
			sans = append(sans, t.PublicIP.String())
		}
	}
	return sans
}
