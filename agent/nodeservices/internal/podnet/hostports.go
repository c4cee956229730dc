package podnet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/containernetworking/cni/libcni"
	"github.com/containernetworking/cni/pkg/invoke"
	types100 "github.com/containernetworking/cni/pkg/types/100"

	"github.com/sealer-seed/sealer/internal/command"
)

// HostPorts brings back the rules of pods' host ports after a flush, as by a firewall's reload. containerd runs the
// portmap plugin only as a pod starts, so this runs it again with the same input, which libcni has cached on disk.
type HostPorts struct {
	// CacheDir is libcni's. Empty means its default, which containerd uses.
	CacheDir string
	// Runtime gives the IDs of the sandboxes that run, and the directories of the CNI plugins.
	Runtime func(context.Context) (sandboxes, pluginDirs []string, _ error)
	Log     *slog.Logger
	// DualStack means that each port has rules in ip6tables too.
	DualStack bool

	// written holds the calls of the last Repair.
	written []portmapCall
}

// portmapJumps are, for each chain of the nat table, where portmap has it jump.
var portmapJumps = map[string]string{"PREROUTING": portmapChain, "OUTPUT": portmapChain, "POSTROUTING": "CNI-HOSTPORT-MASQ"}

// portmapChain has a rule for each sandbox, with its ID in the comment.
const portmapChain = "CNI-HOSTPORT-DNAT"

// Repair is to be called again and again, from one goroutine. It starts no program on a host whose pods have no host port.
func (h *HostPorts) Repair(ctx context.Context) error {
	cni := libcni.NewCNIConfigWithCacheDir(nil, h.CacheDir, nil)
	attached, err := cni.GetCachedAttachments("")
	if err != nil {
		return fmt.Errorf("read the cached CNI results: %w", err)
	}
	attached = slices.DeleteFunc(attached, func(a *libcni.NetworkAttachment) bool {
		mappings, _ := a.CapabilityArgs[portMappings].([]any)
		return a.Network != networkName || len(mappings) == 0
	})
	if err := h.undoForEndedPods(ctx, attached); err != nil || len(attached) == 0 {
		return err
	}
	rules, rulesV6 := portmapRules(ctx, "iptables"), ""
	if h.DualStack {
		rulesV6 = portmapRules(ctx, "ip6tables")
	}
	attached = slices.DeleteFunc(attached, func(a *libcni.NetworkAttachment) bool {
		return strings.Contains(rules, a.ContainerID) && (!h.DualStack || strings.Contains(rulesV6, a.ContainerID))
	})
	if len(attached) == 0 {
		return nil
	}
	// The cache outlives a reboot, and the address of a sandbox that has stopped may be another's.
	running, pluginDirs, err := h.Runtime(ctx)
	if err != nil {
		return err
	}
	for _, a := range attached {
		if !slices.Contains(running, a.ContainerID) {
			continue
		}
		h.Log.Warn("the packet rules of a pod's host ports are written again", "sandbox", a.ContainerID)
		call, callErr := newPortmapCall(cni, a, pluginDirs)
		if callErr == nil {
			h.written, callErr = append(h.written, call), call.run(ctx, "ADD")
		}
		if callErr != nil {
			err = errors.Join(err, fmt.Errorf("sandbox %s: %w", a.ContainerID, callErr))
		}
	}
	return err
}

// undoForEndedPods removes rules that were written just after containerd had removed
// them for good. They would take the port from its next pod.
func (h *HostPorts) undoForEndedPods(ctx context.Context, attached []*libcni.NetworkAttachment) error {
	for _, call := range h.written {
		if slices.ContainsFunc(attached, func(a *libcni.NetworkAttachment) bool { return a.ContainerID == call.args.ContainerID }) {
			continue
		}
		if err := call.run(ctx, "DEL"); err != nil {
			return fmt.Errorf("sandbox %s: %w", call.args.ContainerID, err)
		}
	}
	h.written = nil
	return nil
}

// portmapRules lists portmapChain, or nothing if it or a jump of portmap's is missing.
func portmapRules(ctx context.Context, tool string) string {
	list := func(chain string) string {
		rules, _ := command.Run(ctx, tool, "--wait", "--table", "nat", "--list-rules", chain)
		return rules
	}
	for chain, target := range portmapJumps {
		if !strings.Contains(list(chain), "-j "+target) {
			return ""
		}
	}
	return list(portmapChain)
}

// portmapCall is what libcni gave the plugin when a sandbox was attached.
type portmapCall struct {
	program string
	config  []byte
	args    invoke.Args
}

func newPortmapCall(cni *libcni.CNIConfig, a *libcni.NetworkAttachment, pluginDirs []string) (portmapCall, error) {
	call := portmapCall{
		args: invoke.Args{ContainerID: a.ContainerID, IfName: a.IfName, PluginArgs: a.CniArgs, Path: strings.Join(pluginDirs, ":")},
	}
	list, err := libcni.NetworkConfFromBytes(a.Config)
	if err != nil {
		return call, err
	}
	cached, err := cni.GetNetworkListCachedResult(list, &libcni.RuntimeConf{ContainerID: a.ContainerID, IfName: a.IfName})
	result, current := cached.(*types100.Result)
	if err != nil || !current {
		return call, errors.Join(errors.New("its CNI result is no longer cached"), err)
	}
	// The libcni of containerd 1.6 caches the namespace nowhere else.
	for _, link := range result.Interfaces {
		if link.Name == a.IfName {
			call.args.NetNS = link.Sandbox
		}
	}
	if call.program, err = invoke.FindInPath(portmapPlugin, pluginDirs); err != nil {
		return call, err
	}
	call.config, err = json.Marshal(map[string]any{
		"cniVersion": list.CNIVersion, "name": list.Name, "type": portmapPlugin,
		"prevResult": result, "runtimeConfig": map[string]any{portMappings: a.CapabilityArgs[portMappings]},
		"capabilities": map[string]bool{portMappings: true},
	})
	return call, err
}

func (c portmapCall) run(ctx context.Context, verb string) error {
	c.args.Command = verb
	return invoke.ExecPluginWithoutResult(ctx, c.program, c.config, &c.args, nil)
}
