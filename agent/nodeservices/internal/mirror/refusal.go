package mirror

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"

	authorization "k8s.io/api/authorization/v1"

	"github.com/sealer-seed/sealer/plan"
)

// refuseRevoked is the API server's authorization webhook, which shares the mirror's port and certificate.
// It is asked only about revoked credentials, so it needs no list, and refuses everything.
func refuseRevoked(w http.ResponseWriter, r *http.Request) {
	var review authorization.SubjectAccessReview
	_ = json.NewDecoder(io.LimitReader(r.Body, 1<<20)).Decode(&review) // only the words depend on it
	reason := plan.RefusalReason + "; get another with `sealer-seed kubeconfig`"
	if strings.HasPrefix(review.Spec.User, "system:node:") {
		reason = "this host was removed from the cluster or replaced, and " + plan.RefusalReason + "; run `sealer-agent uninstall` on it"
	}
	review.APIVersion, review.Kind = authorization.SchemeGroupVersion.String(), "SubjectAccessReview"
	review.Status = authorization.SubjectAccessReviewStatus{Denied: true, Reason: reason}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // with no answer it refuses too
}
