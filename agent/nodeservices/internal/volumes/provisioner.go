package volumes

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	events "k8s.io/client-go/tools/record"
	pvhelpers "k8s.io/component-helpers/storage/volume"

	"github.com/sealer-seed/sealer/agent/nodeservices/internal/apiclient"
	"github.com/sealer-seed/sealer/plan"
)

const leaseName = "sealer-local-volumes"

// ServeProvisioner is a master's part: it makes and deletes PersistentVolumes while it holds the Lease.
// It ends with ctx, or when it loses that. It reports nil while claims can be served, whichever master holds the Lease.
func ServeProvisioner(ctx context.Context, c Config, log *slog.Logger, report func(problem error)) error {
	report(errNoAPI)
	return apiclient.Run(ctx, c.ProvisionerKubeconfig, func(ctx context.Context, client kubernetes.Interface) error {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error {
			w := apiclient.NewWatcher(ctx)
			classes := watchClasses(w, client)
			return follow(ctx, w, func() (bool, error) {
				report(checkClasses(classes()))
				return false, nil
			})
		})
		group.Go(func() error {
			return apiclient.Lead(ctx, client, leaseName, c.NodeName, func(ctx context.Context) error { return provide(ctx, client, c, log) })
		})
		return group.Wait()
	})
}

func watchClasses(w *apiclient.Watcher, client kubernetes.Interface) func() []*storagev1.StorageClass {
	return watchAll[storagev1.StorageClass](w, client.StorageV1().RESTClient(), "storageclasses")
}

// provide goes on past any one object's failure, which a namespace's user or a worker could cause.
func provide(ctx context.Context, client kubernetes.Interface, c Config, log *slog.Logger) error {
	broadcaster := events.NewBroadcaster(events.WithContext(ctx))
	defer broadcaster.Shutdown()
	broadcaster.StartRecordingToSink(&typedcore.EventSinkImpl{Interface: client.CoreV1().Events("")})
	p := provisioner{client, broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: plan.VolumeProvisioner})}

	w, core := apiclient.NewWatcher(ctx), client.CoreV1().RESTClient()
	classes := watchClasses(w, client)
	claims := watchAll[corev1.PersistentVolumeClaim](w, core, "persistentvolumeclaims")
	volumes := watchAll[corev1.PersistentVolume](w, core, "persistentvolumes")
	nodes := watchNodes(w, client, "")
	return follow(ctx, w, func() (retry bool, _ error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		err := p.pass(ctx, cluster{classes(), claims(), volumes(), nodes()}, c.Path)
		if err != nil {
			log.Warn("some work is left for the next pass", "error", err)
		}
		return err != nil, nil
	})
}

type provisioner struct {
	client   kubernetes.Interface
	recorder events.EventRecorder
}

func (p provisioner) pass(ctx context.Context, c cluster, parent string) error {
	d, core := decide(c, parent), p.client.CoreV1()
	for _, w := range d.warnings {
		p.recorder.Event(w.about, corev1.EventTypeWarning, w.reason, w.message)
	}
	errs := []error{p.settleDefault(ctx, c.classes)}
	for _, volume := range d.create {
		errs = append(errs, p.create(ctx, volume))
	}
	for _, volume := range d.delete {
		unchanged := &metav1.Preconditions{UID: &volume.UID, ResourceVersion: &volume.ResourceVersion}
		errs = append(errs, ignoreStale(core.PersistentVolumes().Delete(ctx, volume.Name, metav1.DeleteOptions{Preconditions: unchanged})))
	}
	for _, claim := range d.reschedule {
		patch := annotationPatch(claim.ResourceVersion, pvhelpers.AnnSelectedNode, "")
		_, err := core.PersistentVolumeClaims(claim.Namespace).Patch(ctx, claim.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		errs = append(errs, ignoreStale(err))
	}
	for _, node := range c.nodes {
		errs = append(errs, ignoreStale(annotate(ctx, p.client, node, requestsAnnotation, encode(d.requests[node.Name]))))
	}
	return errors.Join(errs...)
}

func (p provisioner) settleDefault(ctx context.Context, classes []*storagev1.StorageClass) error {
	class, value := defaultMark(classes)
	if class == nil {
		return nil
	}
	patch := annotationPatch(class.ResourceVersion, defaultAnnotation, value)
	_, err := p.client.StorageV1().StorageClasses().Patch(ctx, class.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return ignoreStale(err)
}

func (p provisioner) create(ctx context.Context, volume *corev1.PersistentVolume) error {
	_, err := p.client.CoreV1().PersistentVolumes().Create(ctx, volume, metav1.CreateOptions{})
	if ignoreStale(err) == nil {
		return nil
	}
	err = fmt.Errorf("create the PersistentVolume %s: %w", volume.Name, err)
	p.recorder.Event(volume.Spec.ClaimRef, corev1.EventTypeWarning, provisioningFailed, shorten(err.Error()))
	return err
}

// ignoreStale passes over what only shows that a cache is behind. Its next change makes another pass.
func ignoreStale(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
