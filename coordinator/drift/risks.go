package drift

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sealer-seed/sealer/coordinator/internal/kube"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/manifest"
)

// This file judges, from an object's declaration alone, what harm it could do to put that back.

const (
	riskOfEmpty      = "it would come back without the data that it had"
	riskOfUndoing    = "it keeps data, which undoing the edit could cost"
	riskOfStarting   = "it was scaled to zero, and may have been stopped for a reason"
	riskOfNamespace  = "its Namespace is gone, and all else that was there"
	riskOfReinstall  = "Helm would install it anew, and run its hooks; what it had generated or stored does not come back"
	riskOfNoCABundle = "it would lack the caBundle that it was given later"
	riskOfInherited  = "the first release left such a change alone, so it may be meant"

	keptCorefile = "an edit of the Corefile lasts until CoreDNS is next updated; " +
		"put the ConfigMap in manifests to keep it for good, or delete it to get the cluster's own back"
)

var (
	// oneOffKind and storageField are guesses, since nothing says what a custom resource does.
	oneOffKind   = regexp.MustCompile(`(Job|Run|Workflow|Backup|Restore|Snapshot|Migration)$`)
	periodicKind = regexp.MustCompile(`Cron|Scheduled`)
	storageField = regexp.MustCompile(`(?i)storage|volumeclaim|persisten|datavolume`)
)

func ignored(annotations map[string]string) bool {
	return annotations[plan.DriftAnnotation] == plan.DriftIgnored
}

// isOneOff reports whether an object is meant to go once it has served. To make it again would repeat its work, or revive a token.
func isOneOff(o *manifest.Object) bool {
	if kube.IsCustom(manifest.Name(o)) {
		return oneOffKind.MatchString(o.GetKind()) && !periodicKind.MatchString(o.GetKind())
	}
	switch o.GetKind() {
	case "Job", "CertificateSigningRequest", "Event":
		return true
	case "Pod":
		policy, _, _ := unstructured.NestedString(o.Object, "spec", "restartPolicy")
		return policy == "Never" || policy == "OnFailure"
	case "Secret":
		return o.Object["type"] == "bootstrap.kubernetes.io/token" || o.Object["type"] == "kubernetes.io/service-account-token"
	}
	return false
}

// keepsData reports whether an object holds data, or has claims made for it.
func keepsData(o *manifest.Object) bool {
	name := manifest.Name(o)
	if kube.IsCustom(name) {
		return hasField(o.Object["spec"], storageField)
	}
	claims, _, _ := unstructured.NestedSlice(o.Object, "spec", "volumeClaimTemplates")
	return name.HoldsData() || len(claims) > 0
}

func hasField(node any, pattern *regexp.Regexp) bool {
	fields, _ := node.(map[string]any)
	for name, child := range fields {
		if pattern.MatchString(name) || hasField(child, pattern) {
			return true
		}
	}
	items, _ := node.([]any)
	return slices.ContainsFunc(items, func(item any) bool { return hasField(item, pattern) })
}

// lacksCABundle reports whether a webhook got its caBundle from a hook or a Job. Without it, the API refuses what the webhook covers.
func lacksCABundle(o *manifest.Object) bool {
	for key := range o.GetAnnotations() {
		if strings.Contains(key, "inject-") {
			return false
		}
	}
	webhooks, _, _ := unstructured.NestedSlice(o.Object, "webhooks")
	return slices.ContainsFunc(webhooks, func(webhook any) bool {
		fields, _ := webhook.(map[string]any)
		config, _ := fields["clientConfig"].(map[string]any)
		bundle, _ := config["caBundle"].(string)
		// Cg== is a line break, the usual placeholder.
		return config["service"] != nil && (bundle == "" || bundle == "Cg==")
	})
}

func riskOfMaking(o *manifest.Object) string {
	switch {
	case keepsData(o):
		return riskOfEmpty
	case lacksCABundle(o):
		return riskOfNoCABundle
	}
	return ""
}

func riskOfResetting(o *manifest.Object) string {
	if keepsData(o) && o.GetKind() != "Namespace" {
		return riskOfUndoing
	}
	return ""
}
