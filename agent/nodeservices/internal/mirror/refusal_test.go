package mirror

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	authorization "k8s.io/api/authorization/v1"

	"github.com/sealer-seed/sealer/plan"
)

func TestTheWebhookRefusesWhateverItIsAsked(t *testing.T) {
	for question, words := range map[string]string{
		`{"spec": {"user": "ann"}, "status": {"allowed": true}}`: "sealer-seed kubeconfig",
		`{"spec": {"user": "system:node:web"}}`:                  "this host was removed",
		`no JSON`:                                                plan.RefusalReason,
	} {
		w := httptest.NewRecorder()
		New(slog.New(slog.DiscardHandler)).handle(w, httptest.NewRequest(http.MethodPost, plan.RefusalPath, strings.NewReader(question)))
		var answer authorization.SubjectAccessReview
		check(t, json.Unmarshal(w.Body.Bytes(), &answer))
		if s := answer.Status; s.Allowed || !s.Denied || !strings.Contains(s.Reason, words) || !strings.Contains(s.Reason, plan.RefusalReason) {
			t.Errorf("%s: %s", question, w.Body)
		}
	}
}
