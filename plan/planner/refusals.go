package planner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// conflicts finds what is wrong with a spec in itself, once its hosts are resolved.
func conflicts(s plan.Spec) []error {
	found := append(floatingConflicts(s), maintenanceConflicts(s)...)
	if len(s.StayingMasters()) == 0 {
		found = append(found, errors.New("the spec has no master"))
	}
	seen := map[string]plan.Host{}
	for _, h := range s.Hosts {
		for _, key := range [][2]string{
			{"agent ID " + h.ID, "list each host once; on a cloned disk, remove " + plan.AgentDir},
			{"address " + h.IP.String(), "list each host once, or set hostOverrides[].internalAddress"},
			{"node name " + h.NodeName, "rename a host, or set hostOverrides[].nodeName"},
		} {
			if duplicate, ok := seen[key[0]]; ok {
				remedy := key[1]
				if duplicate.Leaves() != h.Leaves() {
					remedy = "if the host was re-imaged, add --replace " + h.Address + "; otherwise remove the old one first"
				}
				found = append(found, fmt.Errorf("%s and %s have the same %s; %s", duplicate.Address, h.Address, key[0], remedy))
				break
			}
			seen[key[0]] = h
		}
		if h.IP.IsValid() && h.IP == s.DNS.NodeLocal {
			found = append(found, fmt.Errorf("%s has the address of dns.nodeLocal; choose another", h.Address))
		}
		if s.Network.PodCIDR.Contains(h.IP) || s.Network.SvcCIDR.Contains(h.IP) {
			found = append(found, fmt.Errorf("%s has the address %s, inside podCIDR or svcCIDR; choose other ranges", h.Address, h.IP))
		}
	}
	return found
}

// CheckImage gives those of ReviewSpec's refusals that need only the settings and the image.
func CheckImage(s plan.Spec) error { return errors.Join(imageLacks(s)...) }

// imageLacks finds what the spec needs and its image does not hold. An image that is not at hand yet has no digest.
func imageLacks(s plan.Spec) (found []error) {
	if s.Image.Digest == "" {
		return nil
	}
	found = append(productConflicts(s), tooOld(s)...)
	lacks := func(what, flag string) {
		found = append(
			found,
			fmt.Errorf(
				"the image %s lacks %s; add %s to the `sealer-seed build --kubernetes %s` that makes it, give it a new name with -t, and put that in the Clusterfile",
				s.Image.Reference,
				what,
				flag,
				s.Image.Kubernetes,
			),
		)
	}
	for _, name := range slices.Sorted(maps.Keys(s.BuiltIns)) {
		if !slices.Contains(s.Image.Extras, plan.AddonImages[name]) {
			lacks(plan.AddonImages[name]+", which addons."+name+" needs", "--addon "+name)
		}
	}
	for _, c := range s.Charts {
		if s.Image.Charts[c.Name] == "" {
			lacks("the chart "+c.Name, "--chart "+c.Name+"-VERSION.tgz")
		}
	}
	if i := slices.IndexFunc(s.Hosts, func(h plan.Host) bool {
		return len(s.Image.Architectures) > 0 && !h.Leaves() && !slices.Contains(s.Image.Architectures, h.Facts.Arch)
	}); i >= 0 {
		lacks("the architecture of "+s.Hosts[i].Address, "--arch amd64,arm64")
	}
	return found
}

func refusals(committed, next plan.Spec, running map[string]Running) []error {
	refused := append(templatesInScripts(committed, next), poolRefusals(committed, next)...)
	if len(committed.Hosts) == 0 {
		return refused
	}
	refuseChange := func(what string, before, after any, otherWay string) {
		if !values.SameJSON(before, after) {
			refused = append(
				refused,
				fmt.Errorf("%s cannot change from %s to %s; put it back%s", what, values.Encode(before), values.Encode(after), otherWay),
			)
		}
	}
	fixed := func(what string, before, after any) {
		refuseChange(what, before, after, ", as only a new cluster can have another")
	}
	fixedOnHost := func(what string, before, after any) {
		refuseChange(what, before, after, ", or remove the host with --prune and then add it again")
	}
	fixed("metadata.name", committed.Name, next.Name)
	fixed("dataRoot", committed.DataRoot.Dir(), next.DataRoot.Dir())
	if !committed.StageOnly {
		fixed("network.podCIDR", committed.Network.PodRanges().String(), next.Network.PodRanges().String())
		fixed("network.svcCIDR", committed.Network.SvcRanges().String(), next.Network.SvcRanges().String())
		fixed("network.plugin", committed.Network.Plugin, next.Network.Plugin)
		refused = append(refused, versionRefusal(committed, next, running), settingRefusal(committed, next))
	}
	successors := map[string]plan.Host{}
	for _, h := range slices.Backward(next.Hosts) {
		successors[h.ID], successors[h.Replaces] = h, h
	}
	for _, before := range committed.Hosts {
		after, listed := successors[before.ID]
		switch {
		case !listed:
			refused = append(
				refused,
				fmt.Errorf("%s (%s) is in the cluster, and the spec neither keeps nor removes it", before.Address, before.NodeName),
			)
			continue
		case after.ID != before.ID && (after.Leaves() || before.Leaves()):
			refused = append(refused, fmt.Errorf("%s cannot be replaced while it leaves its role; remove it, and then add it again", before.Address))
		case before.Role == plan.Master || after.ID != before.ID || after.Leaves():
			fixedOnHost("the role of "+after.Address, before.Role, after.Role)
		}
		if after.ID == before.ID && before.KeyID != "" && after.KeyID != before.KeyID {
			refused = append(
				refused,
				fmt.Errorf("the key of the agent on %s cannot change; re-image the host, and add --replace %s", after.Address, after.Address),
			)
		}
		fixedOnHost("the internal address of "+after.Address, before.IP, after.IP)
		fixedOnHost("the node name of "+after.Address, before.NodeName, after.NodeName)
	}
	return refused
}

func settingRefusal(committed, next plan.Spec) error {
	_, ownKeys := next.Kubernetes.APIServer.Args["encryption-provider-config"]
	switch was, is := committed.DNS.NodeLocal, next.DNS.NodeLocal; {
	case next.StageOnly:
		return errors.New("the cluster is already installed, so there is nothing to stage; leave out --until")
	case was.IsValid() && is.IsValid() && was != is:
		return errors.New("pods use dns.nodeLocal's address, so it cannot change in one step; apply without it, and then with the new one")
	case ownKeys && committed.Kubernetes.EncryptSecrets:
		return errors.New(
			"encryption-provider-config could not read the Secrets that encryptSecrets has written; first apply without that flag, and with encryptSecrets: false",
		)
	}
	return nil
}

// versionRefusal goes by what the hosts run, so an upgrade that no host has begun can be taken back.
func versionRefusal(committed, next plan.Spec, running map[string]Running) error {
	if next.Image.Digest == "" {
		return nil
	}
	for _, h := range committed.Hosts {
		skew := uint(plan.WorkerSkew)
		if h.Role == plan.Master {
			skew = 1
		} else if next.Image.Before("1.28") {
			skew = plan.WorkerSkew - 1
		}
		runs := cmp.Or(running[h.ID], Running{committed.Image.Kubernetes, committed.EtcdVersion()})
		err := plan.MayFollowVersion(runs.Kubernetes, next.Image.Kubernetes, skew)
		if err == nil && h.Role == plan.Master {
			err = etcdRefusal(runs.Kubernetes, runs.Etcd, next)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", h.Address, err)
		}
	}
	return nil
}

// etcdRefusal is MayUpgradeEtcd for a master that runs these versions, with the remedy.
func etcdRefusal(kubernetes, etcd string, next plan.Spec) error {
	err := plan.MayUpgradeEtcd(etcd, next.EtcdVersion())
	switch {
	case err == nil:
		return nil
	case next.Kubernetes.SystemImages.Etcd != "":
		return fmt.Errorf("%w; name such a release in kubernetes.systemImages.etcd", err)
	case plan.EtcdMinors(etcd, next.EtcdVersion()) < 0:
		return fmt.Errorf("%w; build the image with --etcd-version %s and a new name", err, etcd)
	}
	return fmt.Errorf(
		"%w; first apply an image from `sealer-seed build --kubernetes %s -t NEW-NAME`, with --etcd-version if its default is older, and wait until it is ready",
		err,
		kubernetes,
	)
}

// MayRestoreEtcd refuses a spec whose etcd cannot take over the snapshot of a backup that has this state, and this
// newest Kubernetes on its masters. The patch release does not matter, since a restore keeps no member and mixes no versions.
func MayRestoreEtcd(s fsm.State, kubernetes string, next plan.Spec) error {
	was := s.Spec
	if s.AddonImage.Kubernetes == kubernetes {
		was.Image = s.AddonImage
	}
	if minors := plan.EtcdMinors(was.EtcdVersion(), next.EtcdVersion()); minors < 0 || minors > 1 {
		return fmt.Errorf(
			"its snapshot is of etcd %s, which etcd %s cannot take over; name an image with that minor of etcd, such as %s, or with the next",
			was.EtcdVersion(),
			next.EtcdVersion(),
			was.Image.Reference,
		)
	}
	return nil
}

func productConflicts(s plan.Spec) (found []error) {
	apps := s.Image.Product.Apps
	for _, name := range slices.Concat(s.Launch.Apps, slices.Sorted(maps.Keys(s.Launch.Overrides))) {
		if _, known := apps[name]; !known {
			found = append(
				found,
				fmt.Errorf(
					"the image %s has no app %s; it has %s",
					s.Image.Reference,
					name,
					cmp.Or(strings.Join(slices.Sorted(maps.Keys(apps)), ", "), "none"),
				),
			)
		}
	}
	if s.Image.Product.Network && s.Network.Plugin != plan.PluginNone && len(s.Launch.Commands)+len(s.Launch.Apps) == 0 {
		found = append(found, fmt.Errorf("the image %s installs a pod network of its own; leave out network.plugin", s.Image.Reference))
	}
	if s.AutoUpgrade && len(s.Rendered.Files)+len(s.Rendered.Scripts) > 0 {
		found = append(
			found,
			fmt.Errorf(
				"only the seed can render templates, plugins and Configs for a release after %s; turn management.autoUpgrade off",
				s.Image.Reference,
			),
		)
	}
	return found
}

// tooOld finds the settings that the spec's Kubernetes does not have.
func tooOld(s plan.Spec) (found []error) {
	for _, need := range []struct {
		asked      bool
		what, from string
	}{
		{s.Network.ProxyMode == "nftables", "network.proxyMode nftables", "1.31"},
		{s.Kubernetes.Kubeadm.Cluster["encryptionAlgorithm"] != nil, "encryptionAlgorithm", "1.31"},
		{s.Kubernetes.Kubeadm.Cluster["certificateValidityPeriod"] != nil, "certificateValidityPeriod", "1.31"},
		{s.Kubernetes.PodSecurity != "", "kubernetes.apiServer.podSecurity", "1.23"},
		{s.Kubernetes.CIS(), "profile: cis", "1.23"},
		{s.Network.DualStack(), "an IPv6 range in network.podCIDR and svcCIDR", "1.21"},
		{s.DNS.NodeLocal.IsValid(), "dns.nodeLocal", "1.22"},
	} {
		if need.asked && s.Image.Before(need.from) {
			found = append(found, fmt.Errorf("%s needs Kubernetes %s, and the image has %s; leave it out", need.what, need.from, s.Image.Kubernetes))
		}
	}
	return found
}
