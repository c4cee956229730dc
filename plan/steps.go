package plan

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"

	"github.com/sealer-seed/sealer/plan/plainjson"
)

// StepKind names what a step does. A kind occurs at most once in a plan. The names are stored, and never change.
type StepKind string

// The steps that need nothing but the plan's host and image.
const (
	EnsureAgent        StepKind = "keep-agent"
	FetchLayers        StepKind = "fetch-layers"
	ConfigureKernel    StepKind = "configure-kernel"
	ConfigureIPv6      StepKind = "configure-ipv6"
	ConfigureResolver  StepKind = "configure-resolver"
	InstallPrograms    StepKind = "install-programs"
	ServeMirror        StepKind = "serve-mirror"
	PullImages         StepKind = "pull-images"
	ProvideIptables    StepKind = "provide-iptables"
	WriteCAs           StepKind = "write-authorities"
	AwaitAPI           StepKind = "await-api"
	AwaitServiceProxy  StepKind = "await-service-proxy"
	RemoveServiceProxy StepKind = "remove-service-proxy"
	GuardMetadata      StepKind = "guard-metadata"
	EnforcePolicy      StepKind = "enforce-network-policy"
	ServeLoadBalancer  StepKind = "serve-load-balancer"
	ProbeControlPlane  StepKind = "probe-control-plane"
	AwaitRevocations   StepKind = "await-revocations"
	CheckMounts        StepKind = "check-mounts"
	CheckRuntimes      StepKind = "check-runtimes"
	RecordMounts       StepKind = "record-mounts"
	StopControlPlane   StepKind = "stop-control-plane"
	RemoveControlPlane StepKind = "shed-control-plane"
	Leave              StepKind = "leave"
)

// The steps that have an input, each with its type.
var (
	RetireEtcd        = withInput[EtcdInput]("retire-etcd")
	RestartServices   = withInput[RestartInput]("restart-services")
	StartContainerd   = withInput[ContainerdInput]("start-containerd")
	ServeAPIProxy     = withInput[APIProxyInput]("serve-api-proxy")
	BootstrapEtcd     = withInput[EtcdInput]("found-etcd")
	WriteControlPlane = withInput[ControlPlaneInput]("write-control-plane")
	WriteRevocations  = withInput[Revocations]("write-revocations")
	StartKubelet      = withInput[KubeletInput]("start-kubelet")
	StartPodNetwork   = withInput[PodNetworkInput]("start-pod-network")
	ServePodNetwork   = withInput[PodNetworkInput]("serve-pod-network")
	WriteHostAliases  = withInput[[]HostAlias]("write-host-aliases")
	HoldDNSAddress    = withInput[netip.Addr]("hold-dns-address")
	FloatAddresses    = withInput[FloatingInput]("float-addresses")
	RefreshPods       = withInput[PodsInput]("refresh-pods")
	WriteFiles        = withInput[[]File]("write-files")
	PruneFiles        = withInput[[]string]("prune-files")
	WriteRootfs       = withInput[RootfsInput]("write-rootfs")
	StoreCleanScripts = withInput[ScriptsInput]("keep-clean-scripts")
	RunFirstScripts   = withInput[ScriptsInput]("run-first-scripts")
	RunInitScripts    = withInput[ScriptsInput]("run-init-scripts")
	RunNodeScripts    = withInput[ScriptsInput]("run-node-scripts")
	RunLastScripts    = withInput[ScriptsInput]("run-last-scripts")
)

var inputTypes = map[StepKind]reflect.Type{}

func withInput[I any](kind StepKind) StepKind {
	inputTypes[kind] = reflect.TypeFor[I]()
	return kind
}

// Step is one unit of work.
type Step struct {
	Kind  StepKind `json:"kind"`
	Phase Phase    `json:"phase"`
	// Input has the type that its kind is declared with.
	Input any `json:"input,omitempty"`
}

// InputOf finds the input of a plan's step.
func InputOf[I any](p Plan, kind StepKind) (input I, planned bool) {
	step, planned := p.Step(kind)
	if planned {
		input = step.Input.(I)
	}
	return input, planned
}

// UnmarshalJSON gives the input its type, and refuses a field that this release lacks.
func (s *Step) UnmarshalJSON(data []byte) error {
	var stored struct {
		Kind  StepKind
		Phase Phase
		Input json.RawMessage
		format1Step
	}
	err := plainjson.Unmarshal(data, &stored)
	if err == nil && stored.Input == nil {
		stored.Input, err = stored.migrate()
	}
	if err != nil {
		return err
	}
	*s = Step{Kind: stored.Kind, Phase: stored.Phase}
	inputType, hasInput := inputTypes[s.Kind]
	if !hasInput && string(stored.Input) != "null" {
		return fmt.Errorf("this release knows no input of the step %s", s.Kind)
	}
	if !hasInput {
		return nil
	}
	input := reflect.New(inputType)
	err = plainjson.Unmarshal(stored.Input, input.Interface())
	s.Input = input.Elem().Interface()
	return err
}
