package balancer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"reflect"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/announce"
	"github.com/sealer-seed/sealer/agent/nodeservices/internal/apiclient"
	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
)

const (
	// healthInterval is how soon a host notices that it has lost, or gained, a Local Service's pod.
	healthInterval = 2 * time.Second
	// OfferName is the speaker's name with the announcer.
	OfferName = "load-balancer"
)

// Announcer is announce.Announcer.
type Announcer interface {
	Offer(service string, offers map[netip.Addr]announce.Offer)
	State(netip.Addr) announce.State
}

// SpeakerConfig is what a Speaker needs.
type SpeakerConfig struct {
	NodeName, Kubeconfig string
	Master               bool
	Ranges               plan.AddressRanges
	// StateFile holds what was last read from the API.
	StateFile  string
	Announcer  Announcer
	ReachesAPI func() bool
	Log        *slog.Logger
}

// Speaker offers this host for the Services' addresses. It is safe for concurrent use.
type Speaker struct {
	SpeakerConfig
	learnt chan struct{}

	mu    sync.Mutex
	known *knowledge
	// failure is why the Services cannot be followed.
	failure error
}

// NewSpeaker starts from the state file, if there is one.
func NewSpeaker(c SpeakerConfig) *Speaker {
	unread := errors.New("it has not read the Services yet")
	return &Speaker{SpeakerConfig: c, learnt: make(chan struct{}, 1), known: loadKnowledge(c.StateFile), failure: unread}
}

// loadKnowledge gives nil for a file that is missing or damaged.
func loadKnowledge(path string) (k *knowledge) {
	stored, _ := os.ReadFile(path)
	if json.Unmarshal(stored, &k) != nil {
		return nil
	}
	return k
}

// Err is nil once Follow has read the Services.
func (s *Speaker) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

// MayAnnounce is false until the Services have been read, and for a worker that is kept out of load balancers.
func (s *Speaker) MayAnnounce() bool {
	k := s.knowledge()
	return k != nil && !k.bars(s.Master)
}

func (s *Speaker) knowledge() *knowledge {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.known
}

// KeepOffering needs no API. Its last offers stand when ctx ends, for the speaker that follows.
func (s *Speaker) KeepOffering(ctx context.Context) {
	transport := &http.Transport{IdleConnTimeout: 3 * healthInterval}
	defer transport.CloseIdleConnections()
	var f fitness
	for {
		if k := s.knowledge(); k != nil {
			f = s.measure(ctx, transport, k.Targets, f)
			if ctx.Err() != nil {
				return
			}
			s.Announcer.Offer(OfferName, offersOf(*k, f, s.Ranges))
		}
		if !sleep.Until(ctx, s.learnt, healthInterval) {
			return
		}
	}
}

func (s *Speaker) measure(ctx context.Context, transport http.RoundTripper, targets []target, last fitness) fitness {
	f := fitness{master: s.Master, reachesAPI: s.ReachesAPI(), hasPods: map[netip.AddrPort]bool{}}
	if len(targets) == 0 {
		return f
	}
	var checks sync.WaitGroup
	answers := make([]bool, len(targets))
	for i, t := range targets {
		if t.HealthCheck.IsValid() {
			checks.Go(func() { answers[i] = hasLocalPods(ctx, transport, t.HealthCheck, last.hasPods[t.HealthCheck]) })
		}
	}
	status, _ := askHealth(ctx, transport, kubeProxyProbe)
	f.proxyServes = status == http.StatusOK
	checks.Wait()
	for i, t := range targets {
		f.hasPods[t.HealthCheck] = answers[i]
	}
	return f
}

// Follow watches the Services and this host's Node until ctx ends, or until it must be started again.
func (s *Speaker) Follow(ctx context.Context) error {
	err := connect(ctx, s.Kubeconfig, s.follow)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = err
	return err
}

func (s *Speaker) follow(ctx context.Context, client kubernetes.Interface) error {
	// An informer would keep its errors to itself, and wait ever longer between its tries.
	trial, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := client.CoreV1().Services("").List(trial, metav1.ListOptions{Limit: 1}); err != nil {
		return fmt.Errorf("list the Services: %w", err)
	}
	w := apiclient.NewWatcher(ctx)
	services, nodes := watchServicesAndNodes(w, client.CoreV1().RESTClient(), s.NodeName)
	if err := awaitSync(ctx, w); err != nil {
		return err
	}
	for changed := true; ; {
		node := cmp.Or(append(nodes(), &corev1.Node{})...)
		if changed {
			s.remember(learn(services(), node))
		}
		// It only explains, and is tried again in a moment.
		_ = publishHeld(ctx, client, node, s.held())
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.Changed():
			changed = true
		case <-time.After(healthInterval):
			changed = false
		}
	}
}

func (s *Speaker) remember(k knowledge) {
	k.NodeName = s.NodeName
	s.mu.Lock()
	before := s.known
	s.known, s.failure = &k, nil
	s.mu.Unlock()
	if reflect.DeepEqual(before, &k) {
		return
	}
	sleep.Wake(s.learnt)
	stored, err := json.Marshal(k)
	if err == nil {
		err = renameio.WriteFile(s.StateFile, stored, 0o600)
	}
	if err != nil {
		s.Log.Warn("the Services' addresses are not stored, so a restart will need the API", "error", err)
	}
}

func (s *Speaker) held() (addresses []netip.Addr) {
	for _, t := range s.knowledge().Targets {
		if s.Ranges.Contains(t.Address) && s.Announcer.State(t.Address).Role == announce.Holding {
			addresses = append(addresses, t.Address)
		}
	}
	return addresses
}

// publishHeld writes to the Node only when an address has moved.
func publishHeld(ctx context.Context, client kubernetes.Interface, node *corev1.Node, held []netip.Addr) error {
	text := joinAddresses(held)
	if node.Name == "" || node.Annotations[heldAnnotation] == text {
		return nil
	}
	var value *string
	if text != "" {
		value = &text
	}
	patch, err := json.Marshal(object{"metadata": object{"annotations": object{heldAnnotation: value}}})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	return err
}
