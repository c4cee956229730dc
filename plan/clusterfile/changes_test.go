package clusterfile_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/plan/lists"
)

// committed is what the seed makes of a file, if every secret and file that it names holds this text.
func committed(t *testing.T, text, secret string) plan.Spec {
	f := parse(t, text)
	s := specOf(f)
	withSecrets := func(env map[string]string, sources plan.EnvSources) map[string]string {
		all := map[string]string{}
		maps.Copy(all, env)
		for name := range sources {
			all[name] = secret
		}
		return all
	}
	s.Env = withSecrets(s.Env, s.EnvFrom)
	for i, h := range f.Hosts {
		s.Hosts[i].ID, s.Hosts[i].Kubelet, s.Hosts[i].Pool = h.Address, h.Kubelet, h.Pool
		s.Hosts[i].Env, s.Hosts[i].EnvFrom = withSecrets(h.Env, h.EnvFrom), h.EnvFrom
	}
	for i := range s.Registries {
		s.Registries[i].Password = secret
	}
	for i := range s.Charts {
		s.Charts[i].Values = []string{secret}
	}
	return s
}

func TestAChangedFieldIsShownAsTheClusterfileWritesIt(t *testing.T) {
	for _, c := range []struct{ template, old, next, line string }{
		{"kubernetes: {apiServer: {extraArgs: {max-requests-inflight: @}}}", "400", "800",
			`kubernetes.apiServer.extraArgs.max-requests-inflight: "400" -> "800"`},
		{"kubernetes: {apiServer: {extraArgs: {@}}}", "", "oidc-client-id: ''", `kubernetes.apiServer.extraArgs.oidc-client-id: unset -> ""`},
		{"kubernetes: {apiServer: {encryptSecrets: @}}", "false", "true", `kubernetes.apiServer.encryptSecrets: false -> true`},
		{"kubernetes: {kubelet: {config: {evictionHard: {memory.available: @}}}}", "1Gi", "2Gi",
			`kubernetes.kubelet.config.evictionHard.memory.available: "1Gi" -> "2Gi"`},
		{"backup: {interval: @}", "12h", "90m", `backup.interval: "12h" -> "1h30m"`},
		{"management: {maintenanceWindow: {start: '@', duration: 4h}}", "02:00", "03:30", `management.maintenanceWindow.start: "02:00" -> "03:30"`},
		{"masters: {ipList: [192.0.2.1], schedulable: @}\n  nodes: {ipList: [192.0.2.2]}", "false", "true", `masters.schedulable: false -> true`},
		{"pools: [{name: a, hosts: [192.0.2.1], kubelet: {config: {maxPods: @}}}]", "55", "60", `pools[a].kubelet.config.maxPods: 55 -> 60`},
		{"hostOverrides: [{address: 192.0.2.1, labels: {disk: @}}]", "ssd", "hdd", `hostOverrides[192.0.2.1].labels.disk: "ssd" -> "hdd"`},
		{"files: [{path: /etc/a, fromFile: @}]", "a", "b", `files[/etc/a].fromFile: "a" -> "b"`},
		{"env: [{name: A, fromEnv: @}]", "B", "C", `envFrom.A.fromEnv: "B" -> "C"`},
		{"env: [@]", "", "A=b", `env.A: unset -> (hidden)`},
		{"proxy: {httpProxy: 'http://u:p@@:1'}", "a", "b", `proxy.httpProxy: "http://xxxxx@a:1" -> "http://xxxxx@b:1"`},
	} {
		edited := func(value string) plan.Spec {
			at := strings.LastIndex(c.template, "@")
			line := c.template[:at] + value + c.template[at+1:]
			if strings.HasPrefix(line, "masters") {
				return committed(t, spec(line), "")
			}
			return committed(t, with(line), "")
		}
		equal(t, c.template, lists.Map(clusterfile.Changes(edited(c.old), edited(c.next)), clusterfile.FieldChange.String), []string{c.line})
	}
}

func TestAChangedSecretIsNamedAndNotShown(t *testing.T) {
	text := with(
		"env: [PLAIN=LEAK, {name: TOKEN, fromEnv: T}]",
		"cmd_args: [ARG=LEAK]",
		"hostOverrides: [{address: 192.0.2.1, env: [OWN=LEAK]}]",
		"proxy: {httpProxy: 'http://u:LEAK@p:1'}",
		"registries: [{host: hub.example, username: u, password: x}]",
		"kubernetes: {apiServer: {extraEnv: [A=LEAK], extraArgs: {client-secret: LEAK, oidc-issuer-url: 'https://a\"LEAK@idp'}},"+
			" kubelet: {config: {staticPodURLHeader: {Authorization: [LEAK]}}}}",
		"charts: [{name: web, valuesFiles: ['https://example.com/v?t=LEAK']}]",
		`manifests: ["apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {a: LEAK}\n", 'https://example.com/a?t=LEAK']`,
		"files: [{path: /etc/a, content: LEAK}]",
		`pools: [{name: p, hosts: [192.0.2.1], containerd: {config: "# LEAK"}}]`,
	) + "---\nkind: Config\nspec: {path: etc/a, data: LEAK}\n---\nkind: Plugin\nmetadata: {name: s}\nspec: {type: SHELL, action: PreInit, data: LEAK}\n"
	version := func(secret string) plan.Spec { return committed(t, strings.ReplaceAll(text, "LEAK", secret), secret) }
	plain, first, second := committed(t, with(), ""), version("LEAK1"), version("LEAK2")
	changes := clusterfile.Changes(first, second)
	equal(t, "the fields", lists.Map(changes, func(c clusterfile.FieldChange) string { return c.Path }), strings.Fields(`
		Config[etc/a].data Plugin[s].text charts[web].values charts[web].valuesFiles cmd_args.ARG env.PLAIN env.TOKEN files[/etc/a].content
		hostOverrides[192.0.2.1].env.OWN kubernetes.apiServer.extraArgs.client-secret kubernetes.apiServer.extraArgs.oidc-issuer-url
		kubernetes.apiServer.extraEnv kubernetes.kubelet.config.staticPodURLHeader.Authorization manifests[0].text manifests[1].source
		pools[p].containerd.config proxy.httpProxy registries[hub.example].password`))
	all, err := json.Marshal([]any{changes, clusterfile.Changes(plain, first), clusterfile.Changes(first, plain)})
	// A file's content is stored in Base64.
	if err != nil || strings.Contains(string(all), "LEAK") || strings.Contains(string(all), "TEVB") {
		t.Errorf("%s: %v", all, err)
	}
}

func TestNoNameOfAUsersMakesASecretHarmless(t *testing.T) {
	text := with("env: [db.caFile=LEAK, envFrom.A=LEAK]", "files: [{path: /etc/envFrom.conf, content: LEAK}]") +
		"---\nkind: Config\nspec: {path: etc/envFrom.yaml, data: LEAK}\n"
	changes := clusterfile.Changes(committed(t, text, ""), committed(t, strings.ReplaceAll(text, "LEAK", "OTHER"), ""))
	equal(t, "which are hidden", lists.Map(changes, func(c clusterfile.FieldChange) bool { return c.Hidden }), []bool{true, true, true, true})
}

func TestNoPasswordInTheURLOfAFileIsRendered(t *testing.T) {
	const source = "https://u:LEAK@example.com/a"
	f := parse(t, with("charts: [{name: web, valuesFiles: ['"+source+"']}]", "registries: [{host: hub.example, caFile: '"+source+"'}]"))
	s := specOf(f)
	s.Backup.S3 = plan.S3{Endpoint: "https://s3.example", Bucket: "backups", CAFile: source}
	if rendered := render(t, s, f); strings.Count(rendered, "https://u:xxxxx@example.com/a") != 3 {
		t.Error(rendered)
	}
}

func TestASecretVariableIsRenderedAsItsSource(t *testing.T) {
	text := with("env: [A=b, {name: TOKEN, fromEnv: CI_TOKEN}]", "hostOverrides: [{address: 192.0.2.1, env: [{name: OWN, fromFile: own}]}]") +
		"---\nkind: Config\nspec: {path: etc/a, data: '{{ .A }} {{.TOKEN}}'}\n"
	s := committed(t, text, "LEAK")
	equal(t, "the Config as the seed fills it in", s.WithSecrets(s.Configs[0].Data), "b LEAK")
	rendered := render(t, s, parse(t, text))
	if strings.Contains(rendered, "LEAK") || !committed(t, rendered, "LEAK").Same(s) {
		t.Error(rendered)
	}
}

func TestMistakesInSecretVariables(t *testing.T) {
	const secret = "env: [{name: A, fromEnv: B}]"
	for text, want := range map[string]string{
		with("env: [{name: A}]"):                                              "write NAME=value, or for a secret",
		with("env: [{name: A, fromEnv: B, fromFile: c}]"):                     "write NAME=value, or for a secret",
		with("env: [{name: A, value: LEAK}]"):                                 "write NAME=value, or for a secret",
		with("env:", "- A=LEAK: b"):                                           "single quotes",
		with("env: [{name: A, fromEnv: $B}]"):                                 "without $",
		with("env: [{name: PodCIDR, fromEnv: B}]"):                            "cannot be a secret",
		with("cmd_args: [{name: A, fromEnv: B}]"):                             "takes only NAME=value",
		with(secret) + "---\nkind: Config\nspec: {path: '{{ .A }}', data: b}": "only a Config's data",
	} {
		problems := mistakes(t, text)
		if got := (&clusterfile.InvalidError{Problems: problems}).Error(); !strings.Contains(got, want) || strings.Contains(got, "LEAK") {
			t.Errorf("%s\ngives %s, want %q", text, got, want)
		}
	}
}

func TestNoHeaderOfContainerdIsRendered(t *testing.T) {
	for _, config := range []string{
		`[plugins."io.containerd.grpc.v1.cri".registry.headers]\nAuthorization = ["Bearer LEAK"] # was LEAK`,
		`[plugins."io.containerd.cri.v1.images".registry]\nHeaders = {X-Key = ["LEAK"]}`,
	} {
		config = strings.ReplaceAll(`[debug]\nlevel = "info"\n`+config, `"`, `\"`)
		f := parse(t, with(`pools: [{name: p, hosts: [192.0.2.1], containerd: {config: "`+config+`"}}]`))
		rendered := render(t, specOf(f), f)
		if strings.Contains(rendered, "LEAK") || !strings.Contains(rendered, "level = 'info'") {
			t.Error(rendered)
		}
		if got := mistakes(t, rendered); len(got) != 1 || !strings.Contains(got[0].Message, "xxxxx for a header's value") {
			t.Errorf("what get prints would replace the header: %v", got)
		}
	}
}

func TestLoginsAreRenderedWithoutTheirPasswords(t *testing.T) {
	f := parse(t, spec(
		"ssh: {user: ops, passwd: LEAK1, sudoPasswd: LEAK1, agent: false, bastion: {address: 'jump:2222', pk: key, pkPasswd: {fromFile: p}}}",
		"masters: {ipList: [192.0.2.1, 192.0.2.2, 192.0.2.3]}", "hostOverrides: [{address: 192.0.2.2, ssh: {user: root, passwd: LEAK2}}]"))
	logins := map[string]clusterfile.SSH{}
	for _, h := range f.Hosts {
		logins[h.Address] = h.SSH
	}
	text, err := clusterfile.RenderWithLogins(specOf(f), f, logins)
	equal(t, "the error", err, nil)
	for i, h := range parse(t, string(text)).Hosts {
		want := f.Hosts[i].SSH
		want.Passwd = clusterfile.Secret{FromEnv: strings.Replace(want.Passwd.Text, "LEAK", "SSH_PASSWORD_", 1)}
		want.SudoPasswd = clusterfile.Secret{FromEnv: "SSH_PASSWORD_1"}
		equal(t, "the login of "+h.Address, h.SSH, want)
	}
}
