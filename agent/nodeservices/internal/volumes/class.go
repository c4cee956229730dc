package volumes

import (
	"errors"
	"slices"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/sealer-seed/sealer/plan"
)

// Kubernetes reads both.
const (
	defaultAnnotation     = "storageclass.kubernetes.io/is-default-class"
	betaDefaultAnnotation = "storageclass.beta.kubernetes.io/is-default-class"
)

func isOurs(class *storagev1.StorageClass) bool { return class.Provisioner == plan.VolumeProvisioner }

// defaultMark gives our class if its default annotation is to change, and the new value. It is the default while no other is.
// It yields by losing the annotation, so "false" is the operator's word, and stays.
func defaultMark(classes []*storagev1.StorageClass) (_ *storagev1.StorageClass, value string) {
	i := slices.IndexFunc(classes, func(class *storagev1.StorageClass) bool { return class.Name == plan.VolumeClass && isOurs(class) })
	if i < 0 || classes[i].Annotations[defaultAnnotation] == "false" {
		return nil, ""
	}
	hasRival := slices.ContainsFunc(classes, func(other *storagev1.StorageClass) bool {
		return other != classes[i] && (other.Annotations[defaultAnnotation] == "true" || other.Annotations[betaDefaultAnnotation] == "true")
	})
	if !hasRival {
		value = "true"
	}
	if classes[i].Annotations[defaultAnnotation] == value {
		return nil, ""
	}
	return classes[i], value
}

// checkClasses fails until claims have a class to name, and the provisioner has settled the default.
func checkClasses(classes []*storagev1.StorageClass) error {
	if !slices.ContainsFunc(classes, isOurs) {
		return errors.New("no StorageClass has the provisioner " + plan.VolumeProvisioner + "; if " + plan.VolumeClass +
			" was deleted, make it again with that provisioner and volumeBindingMode: WaitForFirstConsumer")
	}
	if class, _ := defaultMark(classes); class != nil {
		return errors.New("no master has yet settled whether the StorageClass " + class.Name + " is the default")
	}
	return nil
}
