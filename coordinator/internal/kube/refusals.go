package kube

import (
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/sealer-seed/sealer/plan"
)

// IsCustom reports whether an object is of a kind that Kubernetes does not have by itself.
func IsCustom(name plan.Object) bool {
	return !scheme.Scheme.IsGroupRegistered(name.Group) && name.Group != "apiextensions.k8s.io" && name.Group != "apiregistration.k8s.io"
}

// IsUnknownKind reports whether the API does not serve an object's kind, or not in its version.
func IsUnknownKind(err error) bool { return meta.IsNoMatchError(err) }

// IsWebhookDown reports whether the API could not ask an admission webhook. It has no code for that.
func IsWebhookDown(err error) bool {
	return apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook")
}

// HasUnknownField reports whether an object was refused for a field that its kind lacks.
func HasUnknownField(err error) bool {
	return err != nil && strings.Contains(err.Error(), "field not declared in schema")
}

// MayNeedAnAddon reports whether another addon could make the API take an object that it has refused:
// by bringing its namespace, or by installing or upgrading its CRD or a webhook.
func MayNeedAnAddon(name plan.Object, err error) bool {
	refusal, refused := errors.AsType[*apierrors.StatusError](err)
	if !refused {
		return IsCustom(name) && IsUnknownKind(err)
	}
	return IsCustom(name) || apierrors.IsNotFound(err) || IsWebhookDown(err) || strings.HasPrefix(refusal.Error(), "admission webhook ")
}
