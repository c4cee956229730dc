package actions

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/plan"
)

const (
	secretManifest = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\n"
	claimManifest  = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n"
)

func furnishedSpec() plan.Spec {
	spec := plan.Spec{Hosts: []plan.Host{{ID: "m1", Role: plan.Master}}}
	spec.Manifests = []plan.Manifest{{Source: "a.yaml", Text: secretManifest + "---\n" + claimManifest}}
	spec.Charts, spec.BuiltIns = []plan.Chart{{Name: "shop", Namespace: "acme"}}, map[string]plan.Placement{plan.Ingress: {}}
	spec.Kubernetes.EncryptSecrets, spec.Kubernetes.AuditLog, spec.DNS.NodeLocal = true, true, netip.MustParseAddr("169.254.20.10")
	spec.Backup = plan.DefaultBackup
	spec.Backup.Recipients = []string{"age1a", "age1b"}
	return spec
}

func edited(edit func(*plan.Spec)) proposal {
	p := proposal{committed: fleet.View{Spec: furnishedSpec()}, next: furnishedSpec()}
	edit(&p.next)
	return p
}

// ask gives the question that is put, or the refusal.
func ask(p proposal, options ApplyOptions) (question string, _ error) {
	options.Confirm = func(what string) error {
		question = what
		return nil
	}
	p.next.Prune = p.agreedLeftovers(options)
	err := p.askFirst(options)
	return question, err
}

func TestWhatAStaleFileLacksNeedsPruneAndTheQuestion(t *testing.T) {
	for loss, edit := range map[string]func(*plan.Spec){
		"delete Secret login":                      func(s *plan.Spec) { s.Manifests[0].Text = claimManifest },
		"stop managing PersistentVolumeClaim data": func(s *plan.Spec) { s.Manifests = nil },
		"uninstall chart acme/shop":                func(s *plan.Spec) { s.Charts[0].Namespace = "other" },
		"uninstall chart acme/shop, ingress":       func(s *plan.Spec) { s.Settings = plan.Settings{} },
		"uninstall dns.nodeLocal":                  func(s *plan.Spec) { s.DNS = plan.DNS{} },
		"uninstall kube-proxy":                     func(s *plan.Spec) { s.Network.ProxyMode = plan.ProxyNone },
		"turn encryptSecrets off":                  func(s *plan.Spec) { s.Kubernetes.EncryptSecrets = false },
		"turn auditLog off":                        func(s *plan.Spec) { s.Kubernetes.AuditLog = false },
		"drop backup.recipients":                   func(s *plan.Spec) { s.Backup.Recipients = nil },
		"drop age1b from":                          func(s *plan.Spec) { s.Backup.Recipients = []string{"age1a"} },
		"turn scheduled backups off":               func(s *plan.Spec) { s.Backup.Interval = 0 },
		"lower backup.retention from 6 to 2":       func(s *plan.Spec) { s.Backup.Retention = 2 },
	} {
		p := edited(edit)
		_, err := ask(p, ApplyOptions{})
		if !badinput.Is(err) || !strings.Contains(err.Error(), loss) || !strings.Contains(err.Error(), "add --prune") {
			t.Errorf("%s, without --prune: %v", loss, err)
		}
		if question, err := ask(p, ApplyOptions{Prune: true, hostsConfirmed: true}); err != nil || !strings.Contains(question, loss) {
			t.Errorf("%s, with --prune: %q, %v", loss, question, err)
		}
		if lines := strings.Join(p.lossLines(), "\n"); !strings.Contains(lines, "apply needs --prune") {
			t.Errorf("%s: the plan ends in %q", loss, lines)
		}
	}
}

func TestWhatTakesNothingAwayIsNotAskedAbout(t *testing.T) {
	moved := edited(func(s *plan.Spec) {
		s.Manifests = []plan.Manifest{
			{Text: claimManifest},
			{Source: "b.yaml", Text: strings.Replace(secretManifest, "login", "login, namespace: default", 1)},
		}
		s.Backup.Recipients = append(s.Backup.Recipients, "age1c")
	})
	staged := edited(func(s *plan.Spec) { s.Settings = plan.Settings{} })
	staged.committed.Spec.StageOnly = true
	for _, p := range []proposal{moved, staged} {
		if question, err := ask(p, ApplyOptions{}); question != "" || err != nil || len(p.lossLines()) > 0 {
			t.Errorf("asked %q, refused with %v, planned %q", question, err, p.lossLines())
		}
	}
}

func TestARestoreOnNewHostsKeepsTheBackupsProtections(t *testing.T) {
	r := &restoration{}
	r.State.Spec = furnishedSpec()
	p := proposal{next: furnishedSpec()}
	p.next.Manifests, p.next.Charts = nil, nil
	if question, err := ask(p, ApplyOptions{restore: r}); question != "" || err != nil {
		t.Errorf("without the addons: %q, %v", question, err)
	}
	p.next.Kubernetes.EncryptSecrets = false
	if _, err := ask(p, ApplyOptions{restore: r}); err == nil || !strings.Contains(err.Error(), "turn encryptSecrets off") {
		t.Errorf("without encryption: %v", err)
	}
}

func TestLeftoversGoOnlyByName(t *testing.T) {
	p, old := edited(func(*plan.Spec) {}), []plan.Object{{Kind: "ConfigMap", Name: "old"}}
	p.committed.Status.Leftovers = old
	if question, err := ask(p, ApplyOptions{}); question != "" || err != nil || p.agreedLeftovers(ApplyOptions{}) != nil {
		t.Errorf("without --prune: %q, %v", question, err)
	}
	question, _ := ask(p, ApplyOptions{Prune: true})
	if !strings.Contains(question, "ConfigMap old") || !strings.Contains(p.lossLines()[0], "ConfigMap old") {
		t.Errorf("asked %q, planned %q", question, p.lossLines())
	}
	p.committed.Spec.Prune = old
	if agreed := p.agreedLeftovers(ApplyOptions{Prune: true, restore: &restoration{}}); agreed != nil {
		t.Errorf("a restore deletes %v", agreed)
	}
	p.next.Charts[0].Values = []string{"old: true"}
	if agreed := p.agreedLeftovers(ApplyOptions{Prune: true}); agreed != nil {
		t.Errorf("a chart that may take it back deletes %v", agreed)
	}
}
