package actions

import "fmt"

// lostAddressLines names the Services whose addresses the next spec lacks.
func (p proposal) lostAddressLines() (lines []string) {
	for _, service := range p.committed.Status.Services {
		for _, held := range service.Addresses {
			if !p.next.LoadBalancer.Addresses.Contains(held.Address) {
				lines = append(lines, fmt.Sprintf("object: the Service %s loses its address %s", service.Name, held.Address))
			}
		}
	}
	lost := p.committed.Spec.LoadBalancer.Addresses.Without(p.next.LoadBalancer.Addresses)
	if unlisted := p.committed.Status.Unlisted; unlisted > 0 && len(lost) > 0 {
		lines = append(lines, fmt.Sprintf("object: any of %d more Services may lose its address; see `kubectl get services -A`", unlisted))
	}
	return lines
}
