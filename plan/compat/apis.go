package compat

import "cmp"

// removedAPIs gives the first minor that no longer serves an API, or a kind that went at another time than the rest of its API.
var removedAPIs = map[string]int{
	"apps/v1beta1":               16,
	"apps/v1beta2":               16,
	"extensions/v1beta1":         16,
	"extensions/v1beta1 Ingress": 22,
	"admissionregistration.k8s.io/v1beta1 MutatingWebhookConfiguration":   22,
	"admissionregistration.k8s.io/v1beta1 ValidatingWebhookConfiguration": 22,
	"apiextensions.k8s.io/v1beta1":                                        22,
	"apiregistration.k8s.io/v1beta1":                                      22,
	"certificates.k8s.io/v1beta1 CertificateSigningRequest":               22,
	"coordination.k8s.io/v1beta1 Lease":                                   22,
	"networking.k8s.io/v1beta1 Ingress":                                   22,
	"networking.k8s.io/v1beta1 IngressClass":                              22,
	"rbac.authorization.k8s.io/v1beta1":                                   22,
	"scheduling.k8s.io/v1beta1 PriorityClass":                             22,
	"storage.k8s.io/v1beta1 CSIDriver":                                    22,
	"storage.k8s.io/v1beta1 StorageClass":                                 22,
	"autoscaling/v2beta1":                                                 25,
	"batch/v1beta1":                                                       25,
	"discovery.k8s.io/v1beta1":                                            25,
	"node.k8s.io/v1beta1":                                                 25,
	"policy/v1beta1":                                                      25,
	"autoscaling/v2beta2":                                                 26,
	"flowcontrol.apiserver.k8s.io/v1beta1":                                26,
	"storage.k8s.io/v1beta1 CSIStorageCapacity":                           27,
	"flowcontrol.apiserver.k8s.io/v1beta2":                                29,
	"flowcontrol.apiserver.k8s.io/v1beta3":                                32,
}

// Dropped reports whether a kind of object is one that only earlier releases served.
func (r Release) Dropped(apiVersion, kind string) bool {
	removed := cmp.Or(removedAPIs[apiVersion+" "+kind], removedAPIs[apiVersion])
	return removed != 0 && r.minor >= removed
}
