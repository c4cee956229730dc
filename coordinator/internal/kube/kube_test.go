package kube

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// The names are those of AllowAPIServerToAccessKubeletAPI and AutoApproveNodeCertificateRotation in kubeadm's phases/bootstraptoken/node.
func TestGrantAccessMakesTheBindingsOfKubeadm(t *testing.T) {
	applied := map[string]rbacv1.ClusterRoleBinding{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var binding rbacv1.ClusterRoleBinding
		if json.Unmarshal(body, &binding) == nil && binding.Kind == "ClusterRoleBinding" {
			applied[binding.Name] = binding
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body)
	}))
	defer server.Close()
	client := Client{api: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}
	if err := client.GrantAccess(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, want := range []struct{ name, role, kind, subject string }{
		{"kubeadm:apiserver-kubelet-client", "system:kubelet-api-admin", rbacv1.UserKind, "kube-apiserver-kubelet-client"},
		{"kubeadm:node-autoapprove-certificate-rotation", "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient", rbacv1.GroupKind, "system:nodes"},
	} {
		got := applied[want.name]
		if got.RoleRef.Name != want.role ||
			!slices.Equal(got.Subjects, []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: want.kind, Name: want.subject}}) {
			t.Errorf("%s gives %q to %v", want.name, got.RoleRef.Name, got.Subjects)
		}
	}
}
