package actions

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/agents"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan"
)

// inputs are what a spec is made from, apart from the hosts: the Clusterfile, the texts that it points to, and the local images.
type inputs struct {
	*fleet.Fleet
	settings plan.Settings
	// tuned are the hosts with kubelet settings of their own.
	tuned  []plan.Host
	finder images.Finder
	// backedUp is the signature in the backup that is being restored.
	backedUp plan.Signature
}

// openInputs holds the local store until close.
func openInputs(ctx context.Context, f *fleet.Fleet) (inputs, error) {
	variablesErr := readVariables(f.File, userfiles.Dir(f.Dir))
	settings, err := readSettings(ctx, f.File, userfiles.Dir(f.Dir))
	if err = errors.Join(variablesErr, err); err != nil {
		return inputs{}, err
	}
	store, err := images.OpenStore(f.Home, f.Progress.Note)
	finder := images.Finder{Store: store, Dir: f.Dir, Addons: slices.Sorted(maps.Keys(f.File.BuiltIns)), Progress: f.Progress.Note}
	finder.WithMetricsServer = true
	return inputs{Fleet: f, settings: settings, tuned: tunedHosts(f.File), finder: finder}, err
}

func (in inputs) close() { in.finder.Store.Close() }

// draft gives the next spec as far as the Clusterfile and the image decide it.
func (in inputs) draft(ctx context.Context, hosts fleet.Hosts, committed plan.Spec, obtain imageSource) (next plan.Spec, err error) {
	file := in.File
	next = plan.Spec{
		Name: file.Name, Network: file.Network, Agents: agents.Digests(), Settings: in.settings,
		ControlPlaneEndpoint: file.ControlPlaneEndpoint, DataRoot: file.DataRoot, MastersSchedulable: file.MastersSchedulable,
		ReportOnly: !file.AutoRepair, Renewal: committed.Renewal, Chore: committed.Chore, RebootsPutOff: committed.RebootsPutOff,
		Hardened: true, CheckCredentials: true, GracefulShutdown: true,
	}
	if file.SchedulableAtInit && committed.Name != "" && !committed.StageOnly && !committed.MastersSchedulable {
		in.Notef("warning: the masters keep their taint, as an InitConfiguration's taints count only at the install; set masters.schedulable")
		next.MastersSchedulable = false
	}
	next.Image, err = in.chooseImage(ctx, hosts, committed, obtain)
	if !file.PluginChosen && next.Image.Product.Network && committed.Network.Plugin != plan.PluginFlannel {
		next.Network.Plugin, next.Network.Policy = plan.PluginNone, false
	}
	if err != nil {
		return next, err
	}
	if next.Trust.Signature, err = in.signatureOf(ctx, next.Image, committed.Trust.Signature); err != nil {
		return next, err
	}
	return next, in.refuseDeadSettings(committed, next.Image)
}
