package clusterfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

type object = map[string]any

// Render writes a committed spec as a Clusterfile. The spec knows no provider and no login, so the provider and its sizes come from
// like, and ssh is left out. No password is shown: a registry's is to come from a variable, and a URL's reads xxxxx.
func Render(s plan.Spec, like *File) ([]byte, error) {
	return Write(s.Name, renderSpec(s, like), otherDocuments(s)...)
}

func renderSpec(s plan.Spec, like *File) object {
	spec := object{
		"image":                s.Image.Reference,
		"provider":             like.Provider,
		"certSANS":             s.CertSANs,
		"dataRoot":             s.DataRoot,
		"controlPlaneEndpoint": s.ControlPlaneEndpoint,
		"controlPlaneVIP":      s.ControlPlaneVIP,
		"loadBalancer":         s.LoadBalancer,
		"env":                  renderVariables(s.Env, s.EnvFrom),
		"cmd_args":             renderVariables(s.Launch.Args, nil),
		"network":              s.Network.AsWritten(),
		"hostAliases":          s.HostAliases,
		"kubernetes":           renderKubernetes(s.Kubernetes),
		"profile":              s.Kubernetes.Profile,
		"proxy":                plan.Proxy{HTTP: hidePassword(s.Proxy.HTTP), HTTPS: hidePassword(s.Proxy.HTTPS), NoProxy: s.Proxy.NoProxy},
		"registries":           renderRegistries(s.Registries),
		"storage":              s.Storage,
		"upgrade":              s.Upgrade,
		"dns":                  object{"domain": s.DNS.Domain, "upstreams": s.DNS.Upstreams, "nodeLocal": object{"ipAddress": s.DNS.NodeLocal}},
		"management":           object{"autoRepair": !s.ReportOnly, "autoUpgrade": s.AutoUpgrade, "maintenanceWindow": renderWindow(s.Window)},
		"backup": object{
			"interval":   shortDuration(s.Backup.Interval),
			"retention":  s.Backup.Retention,
			"dir":        s.Backup.Dir,
			"recipients": s.Backup.Recipients,
			"s3":         renderS3(s.Backup.S3),
		},
	}
	renderHosts(spec, s, like)
	renderAddons(spec, s)
	spec["management"].(object)["reboot"] = s.Reboot
	spec["trust"] = object{"keys": s.Trust.Keys}
	spec["files"], spec["pools"] = renderFiles(s.Files, "files"), renderPools(s, like)
	return spec
}

// Write gives the text of a Clusterfile with these fields and further documents. Empty fields are left out.
func Write(name string, spec map[string]any, others ...map[string]any) ([]byte, error) {
	var all [][]byte
	for _, fields := range append([]object{{"apiVersion": apiVersion, "kind": "Cluster", "metadata": object{"name": name}, "spec": spec}}, others...) {
		// JSON's tags name the fields, and JSON is YAML.
		text, err := json.Marshal(fields)
		var document yaml.Node
		if err == nil {
			err = yaml.Unmarshal(text, &document)
		}
		if err == nil {
			text, err = encode(&document)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, text)
	}
	return bytes.Join(all, []byte("---\n")), nil
}

// otherDocuments gives what only sealer's and kubeadm's documents can say.
func otherDocuments(s plan.Spec) (documents []object) {
	add := func(kind, name string, spec object) {
		documents = append(documents, object{"kind": kind, "metadata": object{"name": name}, "spec": spec})
	}
	for _, script := range s.Scripts {
		hosts := script.Hosts
		add("Plugin", script.Name, object{
			"type": "SHELL", "action": strings.Join(script.Actions, "|"), "data": script.Text,
			"scope": strings.Join(hosts.Roles, "|"), "on": hosts.Labels + strings.Join(hosts.Addresses, ","),
		})
	}
	if s.Launch.Check {
		add("Plugin", "", object{"type": "CLUSTERCHECK"})
	}
	for _, c := range s.Configs {
		add(
			"Config",
			"",
			object{"path": c.Path, "data": c.Data, "strategy": map[bool]string{true: "merge"}[c.Merge], "process": strings.Join(c.Process, "|")},
		)
	}
	var apps []object
	for _, name := range slices.Sorted(maps.Keys(s.Launch.Overrides)) {
		app := s.Launch.Overrides[name]
		apps = append(apps, object{"name": name, "env": renderVariables(app.Env, nil), "launch": object{"cmds": app.Commands}})
	}
	if len(apps)+len(s.Launch.Commands)+len(s.Launch.Apps) > 0 {
		add("Application", "", object{"cmds": s.Launch.Commands, "launchApps": s.Launch.Apps, "configs": apps})
	}
	kubeadm := s.Kubernetes.Kubeadm
	for i, fields := range []plan.Fields{kubeadm.Cluster, kubeadm.Kubelet, kubeadm.Proxy} {
		document := object{"kind": []string{"ClusterConfiguration", "KubeletConfiguration", "KubeProxyConfiguration"}[i]}
		for name, value := range fields {
			document[name] = value
		}
		if len(fields) > 0 {
			documents = append(documents, document)
		}
	}
	return documents
}

func encode(document *yaml.Node) ([]byte, error) {
	tidy(document, "")
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := encoder.Encode(document)
	return out.Bytes(), err
}

// tidy gives a node the block style, drops its empty fields, and reports whether anything is left.
func tidy(n *yaml.Node, key string) bool {
	n.Style = 0
	var kept []*yaml.Node
	for i, child := range n.Content {
		switch {
		case n.Kind != yaml.MappingNode:
			tidy(child, "")
			kept = append(kept, child)
		case i%2 == 1 && (tidy(child, n.Content[i-1].Value) || keepsEmptyValues(key)):
			n.Content[i-1].Style = 0
			kept = append(kept, n.Content[i-1], child)
		}
	}
	n.Content = kept
	return len(kept) > 0 || (n.Kind == yaml.ScalarNode && n.Tag != "!!null" && n.Value != "")
}

// keepsEmptyValues is true of the mappings in which a key with an empty value means something.
func keepsEmptyValues(key string) bool {
	return key == "labels" || key == "nodeSelector" || key == "extraArgs"
}

func renderHosts(spec object, s plan.Spec, like *File) {
	addresses := map[plan.Role][]string{}
	var overrides []object
	for _, h := range s.Hosts {
		if h.Removal == plan.Removed {
			continue
		}
		if h.Removal == plan.Demoted {
			h.Role = plan.Worker
		}
		if like.Provider == BareMetal || s.MadeFor(h) == "" {
			addresses[h.Role] = append(addresses[h.Role], h.Address)
		}
		h = lessItsPool(s, h)
		taints := taintTexts(h.Taints)
		override := object{"address": h.Address, "nodeName": h.NodeName, "labels": h.Labels, "taints": taints}
		override["kubelet"], override["env"] = h.Kubelet, renderVariables(h.Env, h.EnvFrom)
		if like.Provider == BareMetal && h.Address != h.IP.String() {
			override["internalAddress"] = h.IP
		}
		if slot, _ := plan.ParseInstanceName(s.Name, h.Address); like.Provider == AliCloud {
			slot.Serial = 0
			override["address"], override["nodeName"] = slot.In(s.Name), nil
			if len(h.Labels)+len(h.Taints)+len(h.Env)+len(h.Kubelet.Args)+len(h.Kubelet.Config) == 0 {
				continue
			}
		}
		overrides = append(overrides, override)
	}
	pool := func(role plan.Role) object {
		if like.Provider == BareMetal {
			return object{"ipList": addresses[role]}
		}
		p := renderShape(like.PoolOf(plan.InstanceName{Role: role}).Shape)
		p["count"] = len(addresses[role])
		return p
	}
	masters := pool(plan.Master)
	masters["schedulable"] = s.MastersSchedulable
	nodes := pool(plan.Worker)
	if c := s.Cloud; like.Provider == AliCloud {
		spec["alicloud"] = object{
			"region":     c.Region,
			"zones":      c.Zones,
			"vpcID":      c.VPCID,
			"vSwitchIDs": c.VSwitchIDs,
			"allowFrom":  c.AllowFrom,
			"ramRole":    c.RAMRole,
		}
		if c.RAMRole != "" {
			spec["alicloud"].(object)["replaceAfter"] = shortDuration(c.ReplaceAfter)
		}
		if c.Scale.IdleAfter > 0 {
			nodes["autoscaling"] = object{"minCount": c.Scale.Min, "maxCount": c.Scale.Max, "idleAfter": shortDuration(c.Scale.IdleAfter)}
		}
	}
	spec["masters"], spec["nodes"], spec["hostOverrides"] = masters, nodes, overrides
}

func renderKubernetes(k plan.Kubernetes) object {
	api := object{
		"extraArgs":      k.APIServer.Args,
		"extraEnv":       k.APIServer.Env,
		"extraVolumes":   k.APIServer.Volumes,
		"auditLog":       k.AuditLog,
		"encryptSecrets": k.EncryptSecrets,
		"podSecurity":    renderPodSecurity(k),
	}
	return object{
		"apiServer": api, "controllerManager": k.ControllerManager, "scheduler": k.Scheduler, "etcd": k.Etcd,
		"kubelet": k.Kubelet, "kubeProxy": k.KubeProxy, "systemImages": k.SystemImages,
	}
}

func renderRegistries(registries []plan.Registry) (all []object) {
	// The items of one host share a login.
	numbers := map[string]int{}
	for i, r := range registries {
		numbers[r.Host] = cmp.Or(numbers[r.Host], i+1)
		host := strings.TrimSuffix(strings.TrimPrefix(r.URL(), "https://")+"/"+r.Path, "/")
		entry := object{"host": host, "mirrorFor": r.MirrorFor, "caFile": hidePassword(r.CAFile), "username": r.Username}
		if r.Username != "" {
			entry["password"] = object{"fromEnv": fmt.Sprint("REGISTRY_PASSWORD_", numbers[r.Host])}
		}
		all = append(all, entry)
	}
	return all
}

func renderWindow(w plan.Window) object {
	if w.Duration == 0 {
		return nil
	}
	var days []string
	for _, day := range w.Days {
		days = append(days, day.String()[:3])
	}
	return object{
		"days":     days,
		"start":    fmt.Sprintf("%02d:%02d", w.Start/60, w.Start%60),
		"duration": shortDuration(w.Duration),
		"timeZone": w.TimeZone,
	}
}

func renderAddons(spec object, s plan.Spec) {
	builtIns := object{}
	for name, p := range s.BuiltIns {
		builtIns[name] = object{"enabled": true, "nodeSelector": p.NodeSelector, "tolerations": p.Tolerations, "updateStrategy": p.UpdateStrategy}
	}
	var manifests []string
	for _, m := range s.Manifests {
		manifests = append(manifests, cmp.Or(hidePassword(m.Source), m.Text))
	}
	var charts []plan.Chart
	for _, c := range s.Charts {
		c.Values, c.ValuesFiles = nil, lists.Map(c.ValuesFiles, hidePassword)
		charts = append(charts, c)
	}
	spec["addons"], spec["manifests"], spec["charts"] = builtIns, manifests, charts
}
