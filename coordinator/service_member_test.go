package coordinator

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/sealer-seed/sealer/internal/pki"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

func TestWorkerHasNoWayIn(t *testing.T) {
	t.Parallel()
	master, worker, other := bootstrap(t, 1)[0], newHost(t, plan.Worker), newHost(t, plan.Worker)
	commitSpec(t, installSpec(master, worker, other), master)
	worker.enrolThrough(t, master)
	conn := worker.conn(t, master)
	member, held := api.NewMemberClient(conn), master.machine.current()

	t.Run("it gets only its own plan", func(t *testing.T) {
		news, err := member.Watch(t.Context(), &api.WatchRequest{})
		must(t, err)
		p, err := api.Decode[plan.Plan](news.GetPlanJson())
		must(t, err)
		if p.Host.ID != worker.entry.ID || len(p.Steps) == 0 || bytes.Contains(news.GetPlanJson(), []byte(other.entry.ID)) {
			t.Errorf("the plan is %s", news.GetPlanJson())
		}
	})

	t.Run("no answer holds a key", func(t *testing.T) {
		if n := len(api.Member_ServiceDesc.Methods) + len(api.Member_ServiceDesc.Streams); n != 3 {
			t.Fatalf("workers have %d calls; search the answers of each here", n)
		}
		enrolment, err := master.Cluster().Admit(t.Context(), worker.admission())
		must(t, err)
		news, err := member.Watch(t.Context(), &api.WatchRequest{})
		must(t, err)
		credential, err := member.Credential(
			t.Context(),
			&api.CredentialRequest{Purpose: api.CredentialRequest_PURPOSE_KUBELET, PublicKey: worker.key.Public},
		)
		must(t, err)
		receipt, err := member.Report(t.Context(), &api.ReportRequest{})
		must(t, err)
		if _, err := member.Report(
			t.Context(),
			&api.ReportRequest{ReportJson: api.Encode(plan.Report{Step: plan.StepKind(make([]byte, maxReportBytes))})},
		); status.Code(
			err,
		) != codes.InvalidArgument {
			t.Errorf("an oversized report gave %v", err)
		}
		// What a master may ask for shows that the search finds a key where there is one.
		cas, err := api.NewMasterClient(master.conn(t, master)).CAs(t.Context(), &api.CAsRequest{})
		must(t, err)

		// The member list's body is base64 on the wire.
		var memberList struct{ Body []byte }
		must(t, json.Unmarshal(news.GetSignedMemberList(), &memberList))
		holdsKey := func(answer proto.Message) bool {
			wire, err := proto.Marshal(answer)
			must(t, err)
			k := held.Kubernetes
			return slices.ContainsFunc(
				[]string{held.BootstrapSecrets.CA.Key, k.CA.Key, k.FrontProxy.Key, k.Etcd.Key, k.ServiceAccount.Private},
				func(key string) bool {
					return bytes.Contains(slices.Concat(wire, memberList.Body), []byte(strings.Split(key, "\n")[1]))
				},
			)
		}
		if !holdsKey(cas) {
			t.Fatal("the search misses the keys that a master gets")
		}
		for _, answer := range []proto.Message{enrolment, news, credential, receipt} {
			if holdsKey(answer) {
				t.Errorf("%T holds a private key", answer)
			}
		}
	})

	t.Run("every call of the masters is refused", func(t *testing.T) {
		for _, service := range []grpc.ServiceDesc{api.Master_ServiceDesc, api.Cluster_ServiceDesc} {
			for _, method := range service.Methods {
				name := "/" + service.ServiceName + "/" + method.MethodName
				wantCode(t, name, conn.Invoke(t.Context(), name, &emptypb.Empty{}, &emptypb.Empty{}), codes.PermissionDenied)
			}
		}
	})

	t.Run("its certificates name only its own node", func(t *testing.T) {
		ca, err := pki.ParseCertificate(held.Kubernetes.CA.Cert)
		must(t, err)
		for purpose, groups := range map[api.CredentialRequest_Purpose][]string{
			api.CredentialRequest_PURPOSE_KUBELET:     {"system:nodes"},
			api.CredentialRequest_PURPOSE_POD_NETWORK: {plan.PodNetworkGroup, "system:nodes"},
		} {
			// The key is all that a request can choose, and it does not choose the name.
			response, err := member.Credential(t.Context(), &api.CredentialRequest{Purpose: purpose, PublicKey: other.key.Public})
			must(t, err)
			cert, err := pki.ParseCertificate(response.GetCert())
			must(t, err)
			must(t, cert.CheckSignatureFrom(ca))
			if cert.IsCA || cert.Subject.CommonName != "system:node:"+worker.entry.NodeName ||
				!slices.Equal(slices.Sorted(slices.Values(cert.Subject.Organization)), groups) {
				t.Errorf("%s gave a certificate for %s", purpose, cert.Subject)
			}
		}
		_, err = member.Credential(t.Context(), &api.CredentialRequest{PublicKey: worker.key.Public})
		wantCode(t, "no purpose", err, codes.InvalidArgument)
		_, err = member.Credential(t.Context(), &api.CredentialRequest{Purpose: api.CredentialRequest_PURPOSE_KUBELET, PublicKey: "not a key"})
		wantCode(t, "no key", err, codes.InvalidArgument)
	})

	t.Run("its report counts only for itself", func(t *testing.T) {
		worker.report(t, master, plan.Report{Stamp: held.State.Plans[other.entry.ID].Stamp, Failure: &plan.Failure{Step: "made-up"}})
		for _, h := range master.view(t).Hosts {
			if failing := h.Failure != nil; failing != (h.ID == worker.entry.ID) {
				t.Errorf("%s has the failure %v", h.NodeName, h.Failure)
			}
		}
	})

	t.Run("once replaced, it is refused and not admitted again", func(t *testing.T) {
		next := installSpec(master, worker, other)
		next.Hosts[1].ID, next.Hosts[1].Replaces = pki.NewID(), worker.entry.ID
		commitSpec(t, next, master)
		_, err := member.Watch(t.Context(), &api.WatchRequest{})
		wantCode(t, "watch", err, codes.PermissionDenied)
		_, err = master.Cluster().Admit(t.Context(), worker.admission())
		wantCode(t, "admit", err, codes.FailedPrecondition)
	})
}
