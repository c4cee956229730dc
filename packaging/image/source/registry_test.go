package source

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/packaging/image/imagetest"
)

func TestARegistryThatRefusesArtifactsIsNotTakenForABadLogin(t *testing.T) {
	u, store := newServer(t), newStore(t)
	img := imagetest.New(t, store, 1)
	for _, c := range []struct {
		status              int
		code, message, want string
	}{
		{http.StatusForbidden, "DENIED", "unknown manifest class for application/vnd.sealer.cluster.config.v1+json", "not take OCI artifacts"},
		{http.StatusBadRequest, "MANIFEST_INVALID", "manifest invalid", "not take OCI artifacts"},
		{http.StatusForbidden, "DENIED", "requested access to the resource is denied", "sealer-seed login"},
	} {
		u.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			hit := r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/")
			if hit {
				w.WriteHeader(c.status)
				fmt.Fprintf(w, `{"errors":[{"code":%q,"message":%q}]}`, c.code, c.message)
			}
			return hit
		}
		wantMessage(t, Push(t.Context(), store, img, u.host+"/team/cluster:1", Access{}, nil), c.message, c.want)
	}
}

func TestATokenServiceOrBlobStoreAtAPrivateAddressHasARemedy(t *testing.T) {
	u, other, store := newServer(t), newServer(t), newStore(t)
	img := imagetest.New(t, store, 1)
	host := strings.Replace(u.host, "127.0.0.1", "localhost", 1)
	ref := host + "/team/cluster:1"
	check(t, Push(t.Context(), store, img, ref, Access{}, nil))
	pull := func() error {
		_, err := Pull(t.Context(), newStore(t), ref, Access{}, nil)
		return err
	}

	u.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		hit := strings.Contains(r.URL.Path, "/blobs/")
		if hit {
			http.Redirect(w, r, "http://"+other.host+r.URL.Path, http.StatusTemporaryRedirect)
		}
		return hit
	}
	wantMessage(t, pull(), "DNS name")

	realm := other.host
	other.files["/token"] = []byte(`{"token":"granted"}`)
	u.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") == "Bearer granted" {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+realm+`/token"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	}
	wantMessage(t, pull(), "DNS name")
	wantMessage(t, Push(t.Context(), store, img, ref, Access{}, nil), "DNS name")
	wantMessage(t, Login(t.Context(), host, "me", "pw", Access{}), "DNS name")
	realm = strings.Replace(realm, "127.0.0.1", "localhost", 1)
	check(t, pull())
}
