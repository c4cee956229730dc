package kube

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/lists"
)

const (
	rootCAConfigMap = "kube-root-ca.crt"
	// aggregatorsConfigMap tells aggregated API servers, such as metrics-server, whose client certificates to accept.
	aggregatorsConfigMap = "extension-apiserver-authentication"
	podsPerPage          = 500
)

// AwaitCABundle fails with ErrNotYet until a pod that starts in any namespace would be given each of these CAs.
func (c *Client) AwaitCABundle(ctx context.Context, cas []string) error {
	var stale []string
	check := func(object metav1.ObjectMeta, bundle string) {
		if !lists.All(cas, func(ca string) bool { return strings.Contains(bundle, ca) }) && object.DeletionTimestamp == nil {
			stale = append(stale, object.Namespace+"/"+object.Name)
		}
	}
	published, err := c.api.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + rootCAConfigMap})
	if err != nil {
		return fmt.Errorf("list the ConfigMaps %s: %w", rootCAConfigMap, err)
	}
	for _, configMap := range published.Items {
		check(configMap.ObjectMeta, configMap.Data[corev1.ServiceAccountRootCAKey])
	}
	// Before Kubernetes 1.21 pods get the CAs with their token.
	tokens, err := c.tokenSecrets(ctx)
	if err != nil {
		return err
	}
	for _, secret := range tokens {
		if bundle, filled := secret.Data[corev1.ServiceAccountRootCAKey]; filled {
			check(secret.ObjectMeta, string(bundle))
		}
	}
	if len(stale) > 0 {
		return fmt.Errorf("%w: the controller manager has yet to put the new CA in %s", ErrNotYet, plan.NameSome(stale))
	}
	return nil
}

func (c *Client) tokenSecrets(ctx context.Context) ([]corev1.Secret, error) {
	list, err := c.api.CoreV1().
		Secrets("").
		List(ctx, metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken)})
	if err != nil {
		return nil, fmt.Errorf("list the Secrets that hold tokens: %w", err)
	}
	return list.Items, nil
}

// TokensSignedBy lists the Secrets that hold a token of this public key's. Kubernetes never renews those.
func (c *Client) TokensSignedBy(ctx context.Context, publicKey string) (names []string, _ error) {
	block, _ := pem.Decode([]byte(publicKey))
	if block == nil {
		return nil, fmt.Errorf("the key %s is not PEM", plan.ServiceAccountKey)
	}
	digest := sha256.Sum256(block.Bytes)
	secrets, err := c.tokenSecrets(ctx)
	for _, secret := range secrets {
		if keyID(string(secret.Data[corev1.ServiceAccountTokenKey])) == base64.RawURLEncoding.EncodeToString(digest[:]) {
			names = append(names, secret.Namespace+"/"+secret.Name)
		}
	}
	return names, err
}

// keyID is empty for what is no token.
func keyID(token string) string {
	encoded, _, _ := strings.Cut(token, ".")
	text, _ := base64.RawURLEncoding.DecodeString(encoded)
	var header struct{ Kid string }
	_ = json.Unmarshal(text, &header)
	return header.Kid
}

// ForgetCAs takes the CAs with these fingerprints from the aggregated API servers. The API server only ever adds to their list.
func (c *Client) ForgetCAs(ctx context.Context, fingerprints []string) error {
	configMaps := c.api.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	configMap, err := configMaps.Get(ctx, aggregatorsConfigMap, metav1.GetOptions{})
	if err != nil {
		return ignoreNotFound(err)
	}
	for _, field := range []string{"client-ca-file", "requestheader-client-ca-file"} {
		kept := slices.DeleteFunc(pki.Certificates(configMap.Data[field]), func(cert string) bool {
			return slices.Contains(fingerprints, plan.Fingerprint(cert))
		})
		if len(kept) > 0 {
			configMap.Data[field] = strings.Join(kept, "")
		} else {
			delete(configMap.Data, field)
		}
	}
	if _, err := configMaps.Update(ctx, configMap, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("update the ConfigMap %s: %w", aggregatorsConfigMap, err)
	}
	return nil
}

// PodsFromBefore lists the pods that have a token, and a container that has run since before the time that since gives for their account.
func (c *Client) PodsFromBefore(ctx context.Context, since func(account plan.Object) time.Time) (names []string, _ error) {
	for page := (metav1.ListOptions{Limit: podsPerPage}); ; {
		list, err := c.api.CoreV1().Pods("").List(ctx, page)
		if err != nil {
			return nil, fmt.Errorf("list the pods: %w", err)
		}
		for _, pod := range list.Items {
			if hasToken(pod) && runsSinceBefore(pod, since(accountOf(pod))) {
				names = append(names, pod.Namespace+"/"+pod.Name)
			}
		}
		page.Continue = list.Continue
		if page.Continue == "" {
			return names, nil
		}
	}
}

func accountOf(pod corev1.Pod) plan.Object {
	return plan.Object{Kind: "ServiceAccount", Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}
}

func hasToken(pod corev1.Pod) bool {
	projects := func(source corev1.VolumeProjection) bool { return source.ServiceAccountToken != nil }
	mountsOne := func(mount corev1.VolumeMount) bool {
		return mount.MountPath == "/var/run/secrets/kubernetes.io/serviceaccount"
	}
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, projects)
	}) || slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return slices.ContainsFunc(c.VolumeMounts, mountsOne) })
}

// runsSinceBefore goes by whole seconds, as the API stores its times.
func runsSinceBefore(pod corev1.Pod, since time.Time) bool {
	return pod.DeletionTimestamp == nil &&
		slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(s corev1.ContainerStatus) bool {
			return s.State.Running != nil && s.State.Running.StartedAt.Time.Before(since.Truncate(time.Second))
		})
}

// RestartNextPod deletes one of these accounts' pods that were made before a time, if its siblings can spare it. It passes over
// those on the Nodes that are not ready, whose kubelets would not end them.
func (c *Client) RestartNextPod(ctx context.Context, accounts []plan.Object, before time.Time) (noneLeft bool, _ error) {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return false, err
	}
	list, err := c.api.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, fmt.Errorf("list the addons' pods: %w", err)
	}
	stale := func(pod corev1.Pod) bool { return pod.CreationTimestamp.Time.Before(before.Truncate(time.Second)) }
	inReach := func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" || nodes[pod.Spec.NodeName].Ready }
	var waiting error
	for _, account := range accounts {
		pods := lists.Filter(list.Items, func(pod corev1.Pod) bool {
			return accountOf(pod) == account && metav1.GetControllerOf(&pod) != nil && pod.Status.Phase != corev1.PodFailed
		})
		old := lists.Filter(pods, func(pod corev1.Pod) bool { return stale(pod) && inReach(pod) && pod.DeletionTimestamp == nil })
		if len(old) == 0 {
			continue
		}
		next, idle := lists.Find(old, func(pod corev1.Pod) bool { return !podIsReady(&pod) })
		if !idle {
			next = old[0]
			if err := c.requireSiblings(ctx, next, pods, inReach); err != nil {
				waiting = err
				continue
			}
		}
		return false, ignoreNotFound(
			c.api.CoreV1().Pods(next.Namespace).Delete(ctx, next.Name, *metav1.NewPreconditionDeleteOptions(string(next.UID))),
		)
	}
	return waiting == nil, waiting
}

// requireSiblings fails until the pod that was deleted last has a successor that is ready.
func (c *Client) requireSiblings(ctx context.Context, pod corev1.Pod, siblings []corev1.Pod, inReach func(corev1.Pod) bool) error {
	for _, sibling := range siblings {
		if inReach(sibling) && (sibling.DeletionTimestamp != nil || !podIsReady(&sibling)) {
			return fmt.Errorf("%w: the pod %s/%s is not ready", ErrNotYet, sibling.Namespace, sibling.Name)
		}
	}
	owner, wanted := metav1.GetControllerOf(&pod), int32(0)
	switch owner.Kind {
	case "DaemonSet":
		set, err := c.api.AppsV1().DaemonSets(pod.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		wanted = set.Status.DesiredNumberScheduled
	case "ReplicaSet":
		set, err := c.api.AppsV1().ReplicaSets(pod.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		wanted = *set.Spec.Replicas
	}
	if len(siblings) < int(wanted) {
		return fmt.Errorf("%w: the %s %s lacks a pod", ErrNotYet, owner.Kind, owner.Name)
	}
	return nil
}
