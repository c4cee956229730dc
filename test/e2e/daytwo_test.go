//go:build e2e && chaos

package e2e

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"filippo.io/age"
)

// TestDayTwo follows one cluster from two hosts to the loss of all its hosts.
func TestDayTwo(t *testing.T) {
	s := newSite(t, "life", 3, 4)
	masters, workers, spare := s.masters, s.workers[:2], s.workers[2:]
	first := newLaptop(t, s.name)
	first.masters = masters[:1]
	pristine := first.inventory(t)
	key, err := age.GenerateX25519Identity()
	check(t, err)
	settings := []string{"backup: {recipients: [" + key.Recipient().String() + "]}"}
	declare := func(t *testing.T, fields ...string) { s.declare(t, append(fields, settings...)...) }

	s.masters, s.workers = masters[:1], workers[:1]
	declare(t)
	s.seed(t, apply...)
	sh(t, masters[0], "kubectl create secret generic kept --from-literal=word=first-of-many")

	stage(t, "of two operators at once, the second is refused", func(t *testing.T) {
		s.workers = workers
		declare(t)
		slow := s.applyUntil(t, "checking 1 host(s)")
		check(t, slow.Process.Signal(syscall.SIGSTOP))
		s.workers = workers[:1]
		declare(t, "certSANS: [quick.example.com]")
		s.seed(t, apply...)
		check(t, slow.Process.Signal(syscall.SIGCONT))
		if code, said := slow.end(); code != 1 || !strings.Contains(said, "someone else has just changed the cluster") ||
			len(s.status(t).Hosts) != 2 {
			t.Fatalf("exit %d: %s", code, said)
		}
	})
	s.masters, s.workers = masters, workers
	stage(t, "it grows to three masters and two workers", func(t *testing.T) {
		declare(t)
		if r := s.seed(t, apply...); regexp.MustCompile(`image: sent (0\.)?[1-9]`).MatchString(r.stderr) {
			t.Fatalf("the new hosts did not get the image from their peers:\n%s", r.stderr)
		}
		wantReadyNodes(t, s.client(t, ""), 5)
		wantOneEtcd(t, masters)
	})
	load := s.startLoad(t)
	stage(t, "a stale file and a changed range are refused", func(t *testing.T) {
		before, generation := s.incarnations(t), s.status(t).Generation
		declare(t, "nodes: {ipList: ["+addresses(workers[:1])+"]}")
		s.expect(t, 2, apply, "add --prune", workers[1].IP.String())
		s.expect(t, 2, append(slices.Clone(apply), "--prune"), "needs --yes")
		declare(t, "network: {svcCIDR: 10.97.0.0/22}")
		s.expect(t, 2, apply, "network.svcCIDR cannot change")
		if after := s.incarnations(t); after != before || s.status(t).Generation != generation {
			t.Fatalf("before:\n%s\nafter:\n%s", before, after)
		}
	})
	stage(t, "the file that get prints changes nothing", func(t *testing.T) {
		s.wantGetToChangeNothing(t)
	})
	s.masters = masters[1:]
	stage(t, "it drops its first master", func(t *testing.T) {
		declare(t)
		s.seed(t, prune...)
		wantReadyNodes(t, s.client(t, ""), 4)
		wantOneEtcd(t, s.masters)
		first.wantInventory(t, pristine)
		load.wantNothingLost(t)
	})
	load.stop()

	restore := []string{"restore", "--timeout", "15m", "--identity", "key.txt", "-i"}
	s.write(t, "key.txt", "# created today\r\n"+key.String()+"\r\n")
	const word = "kubectl get secret kept -o jsonpath='{.data.word}' | base64 -d"
	s.seed(t, "backup", "-o", "life.backup")
	stage(t, "with every host lost, restore builds it on others, which have no default route", func(t *testing.T) {
		for _, h := range s.hosts() {
			check(t, h.PowerOff(context.Background()))
		}
		s.masters, s.workers = spare[:1], spare[1:]
		for _, h := range s.hosts() {
			sh(t, h, "ip route del default")
		}
		untouched := s.inventory(t)
		declare(t)
		local(t, "sh", "-c", `cd "$1"; head -c -1 life.backup >cut.backup`, "sh", s.dir)
		s.expect(t, 2, append(restore, "cut.backup"), "cut short or damaged")
		s.expect(t, 2, append(restore, "Clusterfile"), "not a backup")
		s.expect(t, 2, []string{"restore", "-i", "life.backup"}, "--identity")
		local(t, "sh", "-c", `cd "$1"; sed 's/name: life/name: other/' Clusterfile >other`, "sh", s.dir)
		s.expect(t, 2, append(restore, "life.backup", "-f", "other"), "it is of the cluster life")
		s.wantInventory(t, untouched)

		s.seed(t, append(restore, "life.backup")...)
		wantReadyNodes(t, s.client(t, ""), 2)
		wantOutput(t, s.masters[0], word, "first-of-many")
		sh(t, s.masters[0], "! grep -rla first-of-many /var/lib/etcd || exit 1")
		holds(
			t,
			s.masters[0],
			fmt.Sprintf(
				`test "$(kubectl get pods -l app=shop --field-selector status.phase=Running,spec.nodeName=%s -o name | wc -l)" = 2`,
				s.workers[0].Name,
			),
		)
		startWeb(t, s.masters[0], "ping", s.masters[0].Name)
		wantPodReaches(t, s.masters[0], "ping", "shop")
	})
}
