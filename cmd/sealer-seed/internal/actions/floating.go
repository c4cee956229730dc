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
	return lines
}
