package volumes

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/apiclient"
)

var errNoAPI = errors.New("the service for local volumes has not reached the API")

// ServeHost carries out the requests to this host, until ctx ends or the API fails it. It watches nothing but its own Node.
// It reports nil while it works.
func ServeHost(ctx context.Context, c Config, log *slog.Logger, report func(problem error)) error {
	report(errNoAPI)
	return apiclient.Run(ctx, c.Kubeconfig, func(ctx context.Context, client kubernetes.Interface) error {
		h := server{Config: c, store: localStore(), log: log, lookUp: volumeGetter(client)}
		if _, err := h.lookUp(ctx, volumePrefix+"none"); err != nil {
			return err
		}
		if err := h.noteRescues(ctx); err != nil {
			return err
		}
		w := apiclient.NewWatcher(ctx)
		nodes := watchNodes(w, client, c.NodeName)
		return follow(ctx, w, func() (retry bool, err error) {
			for _, node := range nodes() {
				var replies map[directory]reply
				replies, retry = h.serve(ctx, decode[request](node, requestsAnnotation), decode[reply](node, repliesAnnotation))
				if err := annotate(ctx, client, node, repliesAnnotation, encode(replies)); err != nil {
					return false, err
				}
			}
			report(nil)
			return retry, nil
		})
	})
}

// volumeGetter asks the API itself, and no cache. A volume that does not exist is nil.
func volumeGetter(client kubernetes.Interface) func(context.Context, string) (*corev1.PersistentVolume, error) {
	return func(ctx context.Context, name string) (*corev1.PersistentVolume, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		volume, err := client.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return volume, err
	}
}

// server judges each request by the PersistentVolume that it concerns.
type server struct {
	Config
	store  store
	log    *slog.Logger
	lookUp func(ctx context.Context, name string) (*corev1.PersistentVolume, error)
}

// serve replies to every request, given its replies so far. retry means that something has failed.
func (h server) serve(ctx context.Context, requests map[directory]request, before map[directory]reply) (_ map[directory]reply, retry bool) {
	replies := map[directory]reply{}
	for dir, r := range requests {
		// A reply stands until the provisioner has acted on it.
		if earlier := before[dir]; (earlier.Made && !r.Remove && h.store.Exists(dir.data())) || (earlier.Removed && r.Remove) {
			replies[dir] = earlier
			continue
		}
		answer, err := h.carryOut(ctx, dir, r)
		if err != nil {
			answer, retry = reply{Error: shorten(err.Error())}, true
		}
		if answer != before[dir] {
			h.log.Info("a request was answered", "directory", dir, "made", answer.Made, "removed", answer.Removed, "error", answer.Error)
		}
		replies[dir] = answer
	}
	// A request that a full list lacks may only be waiting its turn, and the provisioner may yet act on its reply.
	if len(requests) >= maxRequests {
		return replies, retry
	}
	for dir, earlier := range before {
		if _, asked := requests[dir]; asked || earlier.Removed || !dir.wellFormed() {
			continue
		}
		if err := h.discardUnused(ctx, dir); err != nil {
			h.log.Warn("a directory that may have no PersistentVolume stays", "directory", dir, "error", err)
		}
	}
	return replies, retry
}

func (h server) carryOut(ctx context.Context, dir directory, r request) (reply, error) {
	if !dir.wellFormed() {
		return reply{}, errors.New("that is no volume's directory")
	}
	volume, err := h.lookUp(ctx, dir.volume())
	if err != nil {
		return reply{}, err
	}
	if r.Remove {
		if !h.holds(volume, dir) || !reclaimable(volume) {
			return reply{}, errors.New("no PersistentVolume asks for its removal")
		}
		if err := h.checkNotRescued(volume, dir); err != nil {
			return reply{}, err
		}
		return reply{Removed: true}, h.store.remove(ctx, dir, volume.Annotations[idAnnotation])
	}
	// The request may be one that a restore has brought back.
	if volume != nil {
		return reply{}, errors.New("its PersistentVolume exists already")
	}
	if dir.parent() != h.Path {
		return reply{}, fmt.Errorf("this host has its volumes in %s, until its agent brings another storage.local.path", h.Path)
	}
	id, err := h.store.create(dir, r.Claim)
	return reply{Made: true, ID: id}, err
}

// discardUnused is for a claim that was deleted, or given to another host, before it had its PersistentVolume.
// A directory that has one is noted as kept, since the request may have been a removal that was called off.
func (h server) discardUnused(ctx context.Context, dir directory) error {
	volume, err := h.lookUp(ctx, dir.volume())
	if err != nil {
		return err
	}
	if h.holds(volume, dir) {
		return h.noteRescue(volume, dir)
	}
	return h.store.discard(dir)
}

func (h server) holds(volume *corev1.PersistentVolume, dir directory) bool {
	node, its, ours := locate(volume)
	return ours && node == h.NodeName && its == dir
}
