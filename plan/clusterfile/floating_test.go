package clusterfile_test

import (
	"fmt"
	"testing"
)

const networkOfBothFamilies = "network: {podCIDR: '10.244.0.0/16,fd00:1::/56', svcCIDR: '10.96.0.0/22,fd00:2::/112'}"

func TestFloatingAddressesAreRead(t *testing.T) {
	const balancer = "loadBalancer: {addresses: [192.0.2.200 - 192.0.2.220, 192.0.2.16/30, '2001:DB8::9']}"
	f := parse(t, with("controlPlaneVIP: 192.0.2.10", balancer, networkOfBothFamilies))
	equal(t, "addresses", fmt.Sprint(f.ControlPlaneVIP, f.LoadBalancer.Addresses),
		"192.0.2.10 [192.0.2.200-192.0.2.220 192.0.2.16-192.0.2.19 2001:db8::9]")
}

func TestFloatingAddressesThatCannotWorkAreRefused(t *testing.T) {
	const vip, item = "6: spec.controlPlaneVIP: ", "6: spec.loadBalancer.addresses[0]: "
	balancer := func(items string) string { return "loadBalancer: {addresses: [" + items + "]}" }
	cloud := func(field string) string { return spec(field, "provider: ALI_CLOUD", "masters: {count: 1}") }
	for text, want := range map[string]string{
		with("controlPlaneVIP: 192.0.2.10/24"):                    vip + "is not an IP address",
		with("controlPlaneVIP: '2001:db8::1'"):                    vip + "an IPv6 address",
		with("controlPlaneVIP: 127.0.0.1"):                        vip + "other machines cannot reach",
		with("controlPlaneVIP: 192.0.2.1"):                        vip + "192.0.2.1 overlaps the host 192.0.2.1",
		with("controlPlaneVIP: 10.96.0.9"):                        vip + "10.96.0.9 overlaps the default svcCIDR",
		with(balancer("192.0.2.200-220")):                         item + "is not an address or a range",
		with(balancer("192.0.2.9-192.0.2.3")):                     item + "ends before it starts",
		with(balancer("192.0.2.9/24")):                            item + "has host bits set",
		with(balancer("'192.0.2.9-2001:db8::1'")):                 item + "has one end in IPv4",
		with(balancer("'fe80::/64'")):                             item + "holds addresses that other machines cannot reach",
		with(balancer("192.0.2.0/28")):                            item + "192.0.2.0-192.0.2.15 overlaps the host",
		with(balancer("100.63.0.1-100.128.0.1")):                  item + "100.63.0.1-100.128.0.1 overlaps the default podCIDR",
		with(balancer("192.0.2.9"), "controlPlaneVIP: 192.0.2.9"): item + "192.0.2.9 overlaps controlPlaneVIP",
		with(balancer("192.0.2.8/30, 192.0.2.9")):                 "6: spec.loadBalancer.addresses[1]: 192.0.2.9 overlaps the item",
		with(balancer("'2001:db8::9'")):                           item + "is IPv6, which no Service can have",
		with(balancer("'fd00:1:0:ff::9'"), networkOfBothFamilies): item + "fd00:1:0:ff::9 overlaps podCIDR fd00:1::/56",
		with(balancer("'fd00:2::9'"), networkOfBothFamilies):      item + "fd00:2::9 overlaps svcCIDR fd00:2::/112",
		cloud("controlPlaneVIP: 192.0.2.10"):                      vip + "cannot work with provider ALI_CLOUD",
		cloud(balancer("192.0.2.9")):                              "6: spec.loadBalancer.addresses: cannot work with provider ALI_CLOUD",
	} {
		wantProblem(t, mistakes(t, text), want)
	}
}
