package cli

import (
	"encoding/json"
	"fmt"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/pkg/apis/clientauthentication/v1beta1"
	"k8s.io/client-go/tools/clientcmd"
)

// printCredential is a credential plugin of kubectl's. It passes on the certificate that a kubeconfig has now, and needs no daemon.
func printCredential(w io.Writer, kubeconfig string) error {
	admin, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return fmt.Errorf("only root on a master has the admin's credential: %w", err)
	}
	return json.NewEncoder(w).Encode(v1beta1.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: v1beta1.SchemeGroupVersion.String(), Kind: "ExecCredential"},
		Status:   &v1beta1.ExecCredentialStatus{ClientCertificateData: string(admin.CertData), ClientKeyData: string(admin.KeyData)},
	})
}
