package support

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

const (
	removed = "[removed]"
	// shortestSecret spares values such as 1 and on, which every log is full of.
	shortestSecret = 4
)

// secretShapes find what is a secret by its look. The first group, if there is one, stays.
var secretShapes = []*regexp.Regexp{
	regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`),
	regexp.MustCompile(`(://)[^/\s]+@`),
	regexp.MustCompile(`\beyJ[\w-]+\.[\w-]+\.[\w-]+|AGE-SECRET-KEY-\w+`),
	regexp.MustCompile(`(?i)((?:password|passwd|token|secret|key-data|authorization)\\?"?[:=] *)(?:\\?"[^"\n]*"|(?:Bearer |Basic )?\S+)`),
}

type scrubber struct{ known *strings.Replacer }

// newScrubber also knows each secret as a log quotes it, and as a URL and base64 encode it.
func newScrubber(secrets []string) scrubber {
	var forms, pairs []string
	for _, secret := range secrets {
		if quoted := strconv.Quote(secret); len(secret) >= shortestSecret {
			forms = append(forms, secret, quoted[1:len(quoted)-1], url.QueryEscape(secret), base64.RawStdEncoding.EncodeToString([]byte(secret)))
		}
	}
	// The longest go first, or one that starts another would leave the rest of it.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	for _, form := range forms {
		pairs = append(pairs, form, removed)
	}
	return scrubber{strings.NewReplacer(pairs...)}
}

func (s scrubber) text(text string) string {
	text = s.known.Replace(text)
	for _, shape := range secretShapes {
		text = shape.ReplaceAllString(text, "${1}"+removed)
	}
	return text
}

var secretName = regexp.MustCompile(`(?i)password|passwd|token|secret|credential`)

// document scrubs the texts of decoded JSON in place, so that it stays JSON.
func (s scrubber) document(value any) any {
	switch value := value.(type) {
	case string:
		return s.text(value)
	case []any:
		for i, item := range value {
			value[i] = s.document(item)
		}
	case map[string]any:
		for key, item := range value {
			if _, isText := item.(string); isText && secretName.MatchString(key) {
				item = removed
			}
			value[key] = s.document(item)
		}
	}
	return value
}

// shareable copies only the fields that are known to be harmless, so a new one stays out until it is listed here.
func shareable(s plan.Spec) plan.Spec {
	k := s.Kubernetes
	flags := func(c plan.Component) plan.Component { return plan.Component{Args: c.Args, Volumes: c.Volumes} }
	shared := plan.Spec{
		Name: s.Name, Image: s.Image, Network: s.Network, Agents: s.Agents, CertSANs: s.CertSANs, ControlPlaneEndpoint: s.ControlPlaneEndpoint,
		DataRoot: s.DataRoot, MastersSchedulable: s.MastersSchedulable, ReportOnly: s.ReportOnly, StageOnly: s.StageOnly, Cloud: s.Cloud,
		Settings: plan.Settings{
			DNS: s.DNS, HostAliases: s.HostAliases, Proxy: s.Proxy, BuiltIns: s.BuiltIns, AutoUpgrade: s.AutoUpgrade, Window: s.Window, Upgrade: s.Upgrade, Backup: s.Backup,
			Kubernetes: plan.Kubernetes{
				APIServer: flags(k.APIServer), ControllerManager: flags(k.ControllerManager), Scheduler: flags(k.Scheduler), Etcd: flags(k.Etcd),
				Kubelet: flags(k.Kubelet), KubeProxy: flags(k.KubeProxy), AuditLog: k.AuditLog, EncryptSecrets: k.EncryptSecrets, SystemImages: k.SystemImages,
			},
		},
	}
	shared.Image.Product = plan.Product{}
	for _, r := range s.Registries {
		shared.Registries = append(shared.Registries, plan.Registry{Host: r.Host, PlainHTTP: r.PlainHTTP, MirrorFor: r.MirrorFor})
	}
	for _, c := range s.Charts {
		shared.Charts = append(shared.Charts, plan.Chart{Name: c.Name, Namespace: c.Namespace})
	}
	for _, h := range s.Hosts {
		h.Env = nil
		shared.Hosts = append(shared.Hosts, h)
	}
	return shared
}
