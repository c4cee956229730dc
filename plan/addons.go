package plan

import (
	"encoding/json"
	"net/url"
)

// The built-in addons, under the names that a Clusterfile uses.
const (
	MetricsServer = "metricsServer"
	Ingress       = "ingress"
	Logging       = "logging"
)

// AddonImages gives the container image that each built-in addon needs in the cluster image.
var AddonImages = map[string]string{
	MetricsServer: "registry.k8s.io/metrics-server/metrics-server:v0.8.1",
	Ingress:       "docker.io/library/traefik:v3.7.1",
	Logging:       "docker.io/fluent/fluent-bit:4.0.3",
}

// Placement says where a built-in addon's pods run, and how they are replaced. The last two are in Kubernetes' own form.
type Placement struct {
	NodeSelector   map[string]string `json:"nodeSelector,omitempty"`
	Tolerations    json.RawMessage   `json:"tolerations,omitempty"`
	UpdateStrategy json.RawMessage   `json:"updateStrategy,omitempty"`
}

// Manifest is YAML to apply. Source is its path or URL as typed, and empty if it is inline.
type Manifest struct {
	Source string `json:"source,omitempty"`
	Text   string `json:"text"`
}

// Chart is a release of the cluster image's chart of that name. Values holds the texts of ValuesFiles.
type Chart struct {
	Name        string   `json:"name"`
	Namespace   string   `json:"namespace"`
	ValuesFiles []string `json:"valuesFiles,omitempty"`
	Values      []string `json:"values,omitempty"`
}

// Origin names a manifest. It is the source less a URL's login and query, either of which may be a secret.
func (m Manifest) Origin() string {
	u, err := url.Parse(m.Source)
	if err != nil || u.Host == "" {
		return m.Source
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}

// Release names the chart's release.
func (c Chart) Release() Object {
	return Object{Kind: ReleaseKind, Namespace: c.Namespace, Name: c.Name}
}
