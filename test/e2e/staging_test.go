//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/imagetest"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/test/lab"
)

// These mislead or cut off a host's connections to the high ports of $1, where an agent is offered.
const (
	answerWithJunk = `systemd-run --quiet systemd-socket-activate --listen 9999 --accept --inetd cat /bin/bash
nft "table ip junk { chain out { type nat hook output priority -100; ip daddr $1 tcp dport 32768-65535 redirect to 9999; }; }"`
	dropOffers = `nft "table ip cut { chain out { type filter hook output priority 0; ip daddr $1 tcp dport 32768-65535 tcp flags syn / syn,ack drop; }; }"`
)

// wantBlobs waits until a host's store holds these images' metadata, these layers, and nothing else.
func wantBlobs(t *testing.T, h *lab.Host, layers func(*image.Image) []image.Blob, images ...*image.Image) {
	t.Helper()
	var want []string
	for _, img := range images {
		digests := img.Metadata()
		for _, b := range layers(img) {
			digests = append(digests, b.Digest)
		}
		for _, d := range digests {
			want = append(want, strings.TrimPrefix(string(d), "sha256:"))
		}
	}
	slices.Sort(want)
	holds(t, h, `test "$(ls /var/lib/sealer/store/blobs/sha256 | xargs)" = "$1"`, strings.Join(want, " "))
}

// TestStaging follows the agent and three small images, each for two architectures, to four hosts.
func TestStaging(t *testing.T) {
	runAs(t, &smallCluster)
	s := newSite(t, "staging", 1, 3)
	master, misled, cutOff := s.masters[0], s.workers[1], s.workers[2]
	store := s.ownStore(t)
	var images []*image.Image
	next := func() {
		images = append(images, imagetest.New(t, store, uint64(len(images))))
		check(t, store.Tag("small:1", images[len(images)-1].Digest))
		s.seed(t, "save", "small:1", "-o", "small.tar")
	}
	s.declare(t, "image: small.tar")
	ofWorkers := func(img *image.Image) []image.Blob { return img.BlobsFor("amd64", plan.Worker) }

	stage(t, "the agent is uploaded once, and again only where a copy fails", func(t *testing.T) {
		sh(t, misled, answerWithJunk, master.IP.String())
		sh(t, cutOff, dropOffers, master.IP.String())
		var rules []string
		for _, h := range s.hosts() {
			rules = append(rules, fmt.Sprintf("ip daddr %s tcp dport 22 counter", h.IP))
		}
		laptopRule(t, "tally", strings.Join(rules, "; "))
		next()
		s.expect(t, 0, staging, "could not copy it from each other")
		for i, sent := range counted(t, "tally", "bytes") {
			h := s.hosts()[i]
			if uploaded := sent > 5<<20; uploaded != (h != s.workers[0]) {
				t.Errorf("the laptop sent %s %d bytes", h.Name, sent)
			}
			const agent = "cd /usr/local/bin; ls -A; sha256sum sealer-agent; pgrep -f 'sealer-agent.* [o]ffer' || true"
			wantOutput(t, h, agent, "sealer-agent\n"+sh(t, master, "cd /usr/local/bin; sha256sum sealer-agent"))
		}
	})
	stage(t, "a worker gets the layers of its architecture and role, and a master all", func(t *testing.T) {
		wantBlobs(t, master, (*image.Image).Blobs, images...)
		wantBlobs(t, s.workers[0], ofWorkers, images...)
	})
	stage(t, "stores keep the current and the previous image", func(t *testing.T) {
		for range 2 {
			next()
			s.expect(t, 0, staging, "image digest")
		}
		wantBlobs(t, master, (*image.Image).Blobs, images[1:]...)
		wantBlobs(t, s.workers[0], ofWorkers, images[1:]...)
		s.expect(t, 1, []string{"inspect", string(images[0].Digest)}, "not in the store")
		s.seed(t, "inspect", string(images[1].Digest))
	})
}
