package actions

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/source"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/plan/compat"
	"github.com/sealer-seed/sealer/plan/lists"
)

// refuseDeadSettings refuses what the image's Kubernetes or etcd is known to die of. What an installed cluster already has
// on that minor passes, so that a mistake in our data cannot lock its operator out.
func (in inputs) refuseDeadSettings(committed plan.Spec, next plan.Image) error {
	if version, upstream := source.UpstreamVersion(next.Reference); upstream && next.Kubernetes == "" {
		toBuild, _ := source.Requirements(source.BuildOptions{Kubernetes: version}) // the build refuses a version that it lacks
		next.Kubernetes, next.EtcdTag = version, toBuild.EtcdTag
	}
	etcd := plan.Spec{Settings: in.settings, Image: next}.EtcdVersion()
	return badinput.Wrap(errors.Join(
		in.refuseFor(compat.Of(next.Kubernetes), compat.Of(committed.Image.Kubernetes), committed),
		in.refuseFor(compat.OfEtcd(etcd), compat.OfEtcd(committed.EtcdVersion()), committed),
	))
}

func (in inputs) refuseFor(next, running compat.Release, committed plan.Spec) error {
	refusals := deadSettingsOf(next, in.settings, in.tuned)
	if !committed.StageOnly && running.String() == next.String() {
		had := deadSettingsOf(next, committed.Settings, lists.Filter(committed.Hosts, isTuned))
		refusals = slices.DeleteFunc(refusals, func(refusal string) bool { return slices.Contains(had, refusal) })
	}
	if len(refusals) == 0 {
		return nil
	}
	return fmt.Errorf("%s would not start with these settings:\n%s", next, strings.Join(refusals, "\n"))
}

// deadSettingsOf covers the cluster's settings, every pool's and these hosts' own. It names each fault where it first appears.
func deadSettingsOf(release compat.Release, s plan.Settings, tuned []plan.Host) []string {
	refusals := release.Refusals(s.Kubernetes)
	add := func(place string, layer, under plan.Host) {
		inherited := release.Refusals(s.KubernetesOn(under))
		for _, refusal := range release.Refusals(s.KubernetesOn(layer)) {
			if !slices.Contains(inherited, refusal) && !slices.Contains(refusals, place+refusal) {
				refusals = append(refusals, place+refusal)
			}
		}
	}
	for _, pool := range s.Pools {
		add("in the pool "+pool.Name+", ", plan.Host{Pool: pool.Name}, plan.Host{})
	}
	for _, h := range tuned {
		add("in hostOverrides, ", h, plan.Host{Pool: h.Pool})
	}
	return refusals
}

func isTuned(h plan.Host) bool { return len(h.Kubelet.Args)+len(h.Kubelet.Config) > 0 }

// tunedHosts gives the pool and the kubelet's settings of each host that has such settings of its own.
func tunedHosts(file *clusterfile.File) []plan.Host {
	var hosts []plan.Host
	for _, name := range slices.Sorted(maps.Keys(file.Overrides)) {
		hosts = append(hosts, plan.Host{Pool: file.Overrides[name].Pool, Kubelet: file.Overrides[name].Kubelet})
	}
	for _, h := range file.Hosts {
		hosts = append(hosts, plan.Host{Pool: h.Pool, Kubelet: h.Kubelet})
	}
	return lists.Filter(hosts, isTuned)
}

// refuseEarly comes before a provider adds hosts, and before agents are replaced. It asks the masters, and obtains the image, only
// if some release dies of a setting, or the image must be signed. Where either fails, the proposal meets the same error, and decides.
func (in inputs) refuseEarly(ctx context.Context, hosts fleet.Hosts, obtain imageSource) error {
	onHost := func(h plan.Host) bool { return compat.AnyRefuses(in.settings.KubernetesOn(h)) }
	inPool := func(pool plan.Pool) bool { return onHost(plan.Host{Pool: pool.Name}) }
	suspect := onHost(plan.Host{}) || slices.ContainsFunc(in.settings.Pools, inPool) || slices.ContainsFunc(in.tuned, onHost)
	if len(hosts.Masters()) == 0 || (!suspect && len(in.settings.Trust.Keys) == 0) {
		return nil
	}
	committed, known := in.peekAtSpec(ctx, hosts.Masters())
	if !known {
		return nil
	}
	next := committed.Image
	if reference := in.File.Image; committed.StageOnly || (next.Declared != reference && next.Reference != reference) {
		next = in.peekAtImage(ctx, hosts, obtain)
	}
	// An image that has no Kubernetes, or is not at hand, is not yet the one that hosts would get.
	if next.Kubernetes != "" {
		if _, err := in.signatureOf(ctx, next, committed.Trust.Signature); err != nil {
			return err
		}
	}
	return in.refuseDeadSettings(committed, next)
}

// peekAtSpec gives an empty spec if there is no cluster yet. Agents of an older format cannot be asked, and only their
// plan can be read. It has the image and not the settings, so all of those then count as new.
func (in inputs) peekAtSpec(ctx context.Context, masters fleet.Hosts) (_ plan.Spec, known bool) {
	_, view, err := in.ProbeAndView(ctx, masters, fleet.ViewOptions{})
	if err == nil {
		return view.Spec, view.Gateway != nil || masters.UnreachableError() == nil
	}
	older := masters.Reachable().Enrolled().Where(func(h *fleet.Host) bool { return h.Info.Format < release.Format })
	held, _, err := fleet.First(ctx, older, func(ctx context.Context, h *fleet.Host) (plan.Plan, error) {
		stored, err := h.Run(ctx, nil, "cat", plan.AgentDir+"/plan.json")
		if err != nil {
			return plan.Plan{}, err
		}
		return record.Unmarshal[plan.Plan](stored)
	})
	return plan.Spec{Image: held.Image}, len(older) > 0 && err == nil
}

// peekAtImage gives only the name of an image that cannot be had, or that is to be built and so has its version in its name.
func (in inputs) peekAtImage(ctx context.Context, hosts fleet.Hosts, obtain imageSource) plan.Image {
	reference := in.File.Image
	img, err := in.finder.Store.Resolve(reference)
	if _, upstream := source.UpstreamVersion(reference); err != nil && !upstream {
		// One of sealer's is converted for these architectures only.
		_, _ = hosts.Identify(ctx)
		architectures := sets.New[string]()
		for _, h := range hosts {
			architectures.Insert(h.Arch)
		}
		img, err = obtain(ctx, reference, sets.List(architectures.Delete("")))
	}
	if err != nil || img == nil {
		return plan.Image{Reference: reference}
	}
	return img.Describe(reference)
}

// forNewCluster makes a source refuse such settings, and an image with no Kubernetes or no trusted signature,
// before a provider makes any host.
func (in inputs) forNewCluster(obtain imageSource) imageSource {
	return func(ctx context.Context, reference string, architectures []string) (*image.Image, error) {
		img, err := obtain(ctx, reference, architectures)
		if err != nil {
			return nil, err
		}
		if img != nil && img.AppsAlone() {
			return nil, noKubernetesIn(reference)
		}
		next := plan.Image{Reference: reference}
		if img != nil {
			next = img.Describe(reference)
		}
		if _, err := in.signatureOf(ctx, next, plan.Signature{}); err != nil {
			return nil, err
		}
		return img, in.refuseDeadSettings(plan.Spec{}, next)
	}
}
