package workloads

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Variables lists the values that the pod's own spec gives its containers' variables. Any of them may be a secret.
func (p Pod) Variables() (values []string) {
	for _, c := range slices.Concat(p.pod.Spec.InitContainers, p.pod.Spec.Containers) {
		for _, variable := range c.Env {
			values = append(values, variable.Value)
		}
	}
	return values
}

// Secrets lists the values of the Secrets that the pod's containers can read, whole and line by line.
func (p Pod) Secrets(ctx context.Context, get API) (values []string, _ error) {
	for _, name := range p.secretNames() {
		// As a list, a Secret that is missing is no error. It may be why the pod fails.
		query := url.Values{"fieldSelector": {"metadata.name=" + name}}
		var list corev1.SecretList
		text, err := get(ctx, "/api/v1/namespaces/"+p.pod.Namespace+"/secrets?"+query.Encode())
		if err == nil {
			err = json.Unmarshal(text, &list)
		}
		if err != nil {
			return nil, fmt.Errorf("read the Secret %s of the pod %s: %w", name, p.Name(), err)
		}
		for _, secret := range list.Items {
			for _, value := range secret.Data {
				values = append(values, string(value))
				for line := range strings.Lines(string(value)) {
					values = append(values, strings.TrimSpace(line))
				}
			}
		}
	}
	return values, nil
}

func (p Pod) secretNames() (names []string) {
	for _, c := range slices.Concat(p.pod.Spec.InitContainers, p.pod.Spec.Containers) {
		for _, variable := range c.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				names = append(names, from.SecretKeyRef.Name)
			}
		}
		for _, from := range c.EnvFrom {
			if from.SecretRef != nil {
				names = append(names, from.SecretRef.Name)
			}
		}
	}
	for _, volume := range p.pod.Spec.Volumes {
		if volume.Secret != nil {
			names = append(names, volume.Secret.SecretName)
		}
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				names = append(names, source.Secret.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
