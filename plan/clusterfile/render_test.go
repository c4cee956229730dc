package clusterfile_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

func specOf(f *clusterfile.File) plan.Spec {
	s := plan.Spec{
		Name: f.Name, Image: plan.Image{Reference: f.Image}, Network: f.Network, CertSANs: f.CertSANs, DataRoot: f.DataRoot,
		ControlPlaneEndpoint: f.ControlPlaneEndpoint, MastersSchedulable: f.MastersSchedulable, ReportOnly: !f.AutoRepair, Settings: f.Settings,
	}
	for _, h := range f.Hosts {
		s.Hosts = append(
			s.Hosts,
			plan.Host{
				Address:  h.Address,
				IP:       netip.MustParseAddr(h.Address),
				Role:     h.Role,
				NodeName: h.NodeName,
				Labels:   h.Labels,
				Taints:   h.Taints,
			},
		)
	}
	return s
}

func render(t *testing.T, s plan.Spec, like *clusterfile.File) string {
	t.Helper()
	text, err := clusterfile.Render(s, like)
	equal(t, "error", err, nil)
	return string(text)
}

func TestARenderedSpecReadsAsItWas(t *testing.T) {
	for _, text := range []string{
		with(),
		read(t, "../../examples/day-two.yaml"),
		with("hostOverrides: [{address: 192.0.2.1, labels: {a: '', b: 1.10, c: 'null', d: 'no'}, taints: ['a:NoSchedule']}]", "backup: {interval: 0}", "management: {autoRepair: false}",
			`kubernetes: {apiServer: {extraArgs: {oidc-client-id: "", oidc-groups-claim: "x: #y", oidc-groups-prefix: "~"}, extraEnv: ["A= b"]}}`, "upgrade: {drain: {enabled: false, gracePeriod: 0}}", "registries: [{host: 'http://a:1'}, {host: b/c, mirrorFor: [d]}]"),
	} {
		f := parse(t, text)
		rendered := render(t, specOf(f), f)
		if again := parse(t, rendered); !specOf(again).Same(specOf(f)) || len(again.Warnings) > 0 {
			t.Errorf("%s\nreads otherwise, or with the warnings %v, as\n%s", text, again.Warnings, rendered)
		}
	}
}

func TestNoPasswordIsRendered(t *testing.T) {
	f := parse(
		t,
		with(
			"proxy: {httpProxy: 'http://a:hunter2@b:1', httpsProxy: 'http://a:hunter2@b:1'}",
			"registries: [{host: a, username: b, password: hunter2}]",
		),
	)
	s := specOf(f)
	s.Registries[0].Password = "hunter2"
	if text := render(t, s, f); strings.Contains(text, "hunter2") || !strings.Contains(text, "fromEnv: REGISTRY_PASSWORD_1") {
		t.Error(text)
	}
}
