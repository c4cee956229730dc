package plan_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/sealer-seed/sealer/plan"
)

func TestEachVersionOfContainerdsTOMLMergesKeyByKey(t *testing.T) {
	const (
		ours = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
registry.config_path = "/certs"
containerd.runtimes.runc.options.SystemdCgroup = true
`
		added = `containerd.runtimes.runc.options.NoNewKeyring = true
containerd.runtimes.crun.options.Root = "/run/crun"
`
		extra = `registry.headers.X-Site = ["north"]` + "\n"
		want  = `required_plugins = ["io.containerd.grpc.v1.cri"]` + "\n" + ours + added + extra + `
containerd.runtimes.crun.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.crun.options.BinaryName = "/usr/bin/crun"
containerd.runtimes.crun.options.SystemdCgroup = true
containerd.runtimes.gvisor = {runtime_type = "io.containerd.runsc.v1", runtime_path = "/opt/containerd-shim-runsc-v1"}
`
		split = "[plugins.'io.containerd.cri.v1.runtime']\n" + added + "[plugins.'io.containerd.cri.v1.images']\n" + extra
	)
	decoded := func(text string) (config map[string]any) {
		if err := toml.Unmarshal([]byte(text), &config); err != nil {
			t.Fatal(err)
		}
		return config
	}
	runtimes := []plan.Runtime{{Name: "crun", Binary: "/usr/bin/crun"}, {Name: "gvisor", Binary: "/opt/containerd-shim-runsc-v1"}}
	for _, text := range []string{"[plugins.'io.containerd.grpc.v1.cri']\n" + added + extra, "version = 3\n" + split, "version = 4\n" + split} {
		config := decoded(ours)
		err := plan.Containerd{Runtimes: runtimes, Config: text}.MergeInto(config)
		if err != nil || fmt.Sprint(config) != fmt.Sprint(decoded(want)) {
			t.Errorf("%s\ngives %v, %v", text, config, err)
		}
	}
}

func TestARuntimeClassToleratesOnlyWhatAllItsPoolsShare(t *testing.T) {
	gpu, shared := plan.Taint{Key: "gpu", Effect: "NoSchedule"}, plan.Taint{Key: "shared", Effect: "NoSchedule"}
	s := plan.Settings{Pools: []plan.Pool{
		{Containerd: plan.Containerd{Runtimes: []plan.Runtime{{Name: "nvidia"}, {Name: "crun"}}}},
		{Containerd: plan.Containerd{Runtimes: []plan.Runtime{{Name: "crun"}}}},
	}}
	s.Pools[0].Taints, s.Pools[1].Taints = []plan.Taint{gpu, shared}, []plan.Taint{shared}
	want := []plan.RuntimeClass{{Name: "crun", Tolerates: []plan.Taint{shared}}, {Name: "nvidia", Tolerates: []plan.Taint{gpu, shared}}}
	if got := s.RuntimeClasses(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}
