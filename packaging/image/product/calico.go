package product

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// fitCalicoPools gives podCIDR to a pool of Calico's that lies outside it, in an Installation or in the values of its chart.
// sealer's images fix that pool, and Calico's operator starts nothing unless it is within the cluster's range.
// With dual stack, each range answers only for the pools of its family.
func (r *Result) fitCalicoPools(
	files []string,
	read func(string) (string, error),
	podCIDR netip.Prefix,
	dual bool,
	note func(string),
) error {
	outside := func(value *yaml.Node) bool {
		pool, err := netip.ParsePrefix(value.Value)
		return err == nil && (!podCIDR.Contains(pool.Addr()) || pool.Bits() < podCIDR.Bits())
	}
	for _, name := range files {
		// What is no text, or no YAML, holds no pool that the operator would get.
		text, _ := read(name)
		if !strings.Contains(text, "ipPools") {
			continue
		}
		var pools []*yaml.Node
		_ = walkYAML(text, func(keys string, value *yaml.Node) {
			otherFamily := dual && strings.Contains(value.Value, ":") != podCIDR.Addr().Is6()
			if strings.HasSuffix(keys, ".calicoNetwork.ipPools.cidr") && !otherFamily {
				pools = append(pools, value)
			}
		})
		i := slices.IndexFunc(pools, outside)
		if i < 0 {
			continue
		}
		pool := pools[i]
		if len(pools) > 1 {
			return fmt.Errorf("the image's %s:%d: Calico refuses its pool %s, which is not within podCIDR %s; "+
				"choose a podCIDR that holds all its pools, or change them with a Config", name, pool.Line, pool.Value, podCIDR)
		}
		lines := strings.SplitAfter(text, "\n")
		start := min(len(strings.Join(lines[:min(pool.Line-1, len(lines))], ""))+pool.Column-1, len(text))
		r.Files[name] = text[:start] + strings.Replace(text[start:], pool.Value, podCIDR.String(), 1)
		note(fmt.Sprintf("Calico's pool in the image's %s becomes podCIDR, %s, since %s is not within that", name, podCIDR, pool.Value))
	}
	return nil
}
