// The webhook admits every object, and annotates it with $SIGNATURE.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
)

func main() {
	patch, _ := json.Marshal([]any{
		map[string]any{"op": "add", "path": "/metadata/annotations", "value": map[string]string{"admitted-by": os.Getenv("SIGNATURE")}},
	})
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		var review struct {
			Request struct{ UID, Operation string }
		}
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		response := map[string]any{"uid": review.Request.UID, "allowed": true}
		if review.Request.Operation != "DELETE" {
			response["patchType"], response["patch"] = "JSONPatch", patch
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
	})
	log.Fatal(http.ListenAndServeTLS(":10250", "/tls/tls.crt", "/tls/tls.key", nil))
}
