package preflight

// checkNetworkPolicy has the kernel try the rules. Its version would say little, as distributions add and leave out parts of nftables.
func (s *inspection) checkNetworkPolicy(try func() (filter, links error)) {
	if !s.request.Network.Policy {
		return
	}
	filter, links := try()
	if filter != nil {
		s.refuse(
			"policy",
			"install the modules of the running kernel, or set network.policy to false",
			"NetworkPolicy cannot be enforced: %v",
			filter,
		)
	} else if links != nil && !s.request.Installed {
		// On an installed host any finding stops the change.
		s.warn("policy", "drop NET_RAW from pods that you do not trust", "a pod can evade NetworkPolicy with another's address: %v", links)
	}
}
