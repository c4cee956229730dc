// Package alicloud stands in for the ECS and VPC APIs in tests. It checks signatures and enforces the documented rules.
// Its time is counted in calls, so no test of it waits on a clock.
package alicloud

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The account's keys, those of a RAM role, and its one region.
const (
	KeyID         = "test-key"
	KeySecret     = "test-secret"
	RoleKeyID     = "role-key"
	RoleKeySecret = "role-secret"
	Region        = "cn-chengdu"
	// SessionKeyID has the account's secret, and is taken only with SessionToken.
	SessionKeyID = "STS.test-key"
	SessionToken = "test-token"
)

type object = map[string]any

// Server is one account. Its fields are set before its first call, or through Change.
type Server struct {
	// Machines gives instances a life. With none, they only change their states.
	Machines Machines
	// ThrottleEvery refuses each nth call.
	ThrottleEvery int
	// Lag is for how many calls a new resource is missing from every listing. A query on tags always lags.
	Lag int
	// SoldOut and Vanishing hold TYPE/ZONE: such an instance is refused, or is promised and then never comes.
	SoldOut, Vanishing []string
	// Closed gives, for a type or a zone that is listed as in stock, the code with which its instances are refused.
	Closed map[string]string
	// Refusals holds, by action, the codes with which its next calls are refused.
	Refusals map[string][]string
	// RolePolicy says what the role's key may call.
	RolePolicy []Statement

	mu        sync.Mutex
	calls     int
	changes   int
	made      map[string]int
	resources []*Resource
	// tokens holds the first answer to each action and ClientToken, which a repeated call gets again.
	tokens  map[string]answer
	nonces  map[string]bool
	actions map[string]bool
}

type answer struct {
	request string
	reply   object
	err     *refusal
}

type refusal struct {
	status int
	code   string
}

func refuse(code string) (object, *refusal) { return nil, &refusal{http.StatusBadRequest, code} }

// New returns an empty account.
func New() *Server {
	return &Server{made: map[string]int{}, tokens: map[string]answer{}, nonces: map[string]bool{}, actions: map[string]bool{}}
}

// Change runs work while no call is served.
func (s *Server) Change(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	work()
}

// Resources lists those of a kind, or with none, all.
func (s *Server) Resources(kind string) (found []Resource) {
	s.Change(func() {
		for _, r := range s.resources {
			if kind == "" || r.Kind == kind {
				found = append(found, Resource{ID: r.ID, Kind: r.Kind, Status: r.Status, Request: maps.Clone(r.Request)})
			}
		}
	})
	return found
}

// Set changes a field of a resource's Request, as the cloud itself might.
func (s *Server) Set(id, field, value string) {
	s.Change(func() {
		for _, r := range s.resources {
			if r.ID == id {
				r.Request.Set(field, value)
			}
		}
	})
}

// Made counts, by kind, all that was ever made.
func (s *Server) Made() (made map[string]int) {
	s.Change(func() { made = maps.Clone(s.made) })
	return made
}

// Changes counts the calls that have changed something.
func (s *Server) Changes() (count int) {
	s.Change(func() { count = s.changes })
	return count
}

// Actions lists those that have been called.
func (s *Server) Actions() (names []string) {
	s.Change(func() { names = slices.Sorted(maps.Keys(s.actions)) })
	return names
}

// Do is a call by someone else, with no signature. It gives the ID of what was made, if anything.
func (s *Server) Do(action string, pairs ...string) (id string, err error) {
	request := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		request.Set(pair[0], pair[1])
	}
	s.Change(func() {
		before := len(s.resources)
		if _, refused := handlers[action](s, request); refused != nil {
			err = fmt.Errorf("%s: %s", action, refused.code)
		} else if len(s.resources) > before {
			id = s.resources[before].ID
		}
		for range 8 {
			s.advance()
		}
	})
	return id, err
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply, refused := s.serve(r)
	w.Header().Set("Content-Type", "application/json")
	if refused != nil {
		w.WriteHeader(refused.status)
		reply = object{"Code": refused.code, "Message": "Refused by the stand-in."}
		if refused.code == "SignatureDoesNotMatch" {
			reply["Message"] = "Specified signature is not matched with our calculation. server string to sign is:" + r.Form.Encode()
		}
	}
	reply = maps.Clone(reply)
	reply["RequestId"] = strconv.Itoa(s.calls)
	_ = json.NewEncoder(w).Encode(reply) // the caller may be gone
}

func (s *Server) serve(r *http.Request) (object, *refusal) {
	if r.ParseForm() != nil || r.TLS == nil {
		return refuse("InvalidProtocol.NeedSsl")
	}
	request := maps.Clone(r.Form)
	if code := s.authenticate(r.Method, request); code != "" {
		return refuse(code)
	}
	s.calls++
	s.advance()
	action := request.Get("Action")
	s.actions[action] = true
	switch {
	case s.ThrottleEvery > 0 && s.calls%s.ThrottleEvery == 0:
		return refuse("Throttling.User")
	case handlers[action] == nil || request.Get("Version") != versionOf(action):
		return nil, &refusal{http.StatusNotFound, "InvalidAction.NotFound"}
	case request.Get("RegionId") != Region:
		return refuse("InvalidRegionId.NotFound")
	case request.Get("AccessKeyId") == RoleKeyID && !s.roleMay(request):
		return nil, &refusal{http.StatusForbidden, "Forbidden.RAM"}
	}
	if codes := s.Refusals[action]; len(codes) > 0 {
		s.Refusals[action] = codes[1:]
		if action == "AttachInstanceRamRole" {
			return attachResult(codes[0]), nil
		}
		return refuse(codes[0])
	}
	if slices.ContainsFunc(required[action], func(name string) bool { return request.Get(name) == "" }) {
		return refuse("MissingParameter")
	}
	for _, common := range []string{"Timestamp", "SignatureNonce", "AccessKeyId"} {
		request.Del(common)
	}
	token := request.Get("ClientToken")
	earlier, used := s.tokens[action+token]
	switch {
	case len(token) > 64:
		return refuse("InvalidClientToken.ValueNotSupported")
	case used && earlier.request != request.Encode():
		return refuse("IdempotentParameterMismatch")
	case used:
		return earlier.reply, earlier.err
	}
	reply, refused := handlers[action](s, request)
	if token != "" && (refused == nil || strings.Contains(refused.code, "NoStock")) {
		s.tokens[action+token] = answer{request.Encode(), reply, refused}
	}
	if refused == nil && !strings.HasPrefix(action, "Describe") && !strings.HasPrefix(action, "Get") {
		s.changes++
	}
	return reply, refused
}

const (
	ecsVersion = "2014-05-26"
	vpcVersion = "2016-04-28"
)

func versionOf(action string) string {
	if strings.Contains(action, "Vpc") || strings.Contains(action, "VSwitch") || strings.Contains(action, "Eip") || action == "TagResources" {
		return vpcVersion
	}
	return ecsVersion
}

// authenticate follows the documented signature of RPC calls, and removes it from the request.
func (s *Server) authenticate(method string, request url.Values) (code string) {
	secret := map[string]string{KeyID: KeySecret, SessionKeyID: KeySecret, RoleKeyID: RoleKeySecret}[request.Get("AccessKeyId")]
	given, nonce := request.Get("Signature"), request.Get("SignatureNonce")
	request.Del("Signature")
	mac := hmac.New(sha1.New, []byte(secret+"&"))
	fmt.Fprint(mac, method, "&%2F&", url.QueryEscape(strings.ReplaceAll(request.Encode(), "+", "%20")))
	switch {
	case secret == "":
		return "InvalidAccessKeyId.NotFound"
	case given != base64.StdEncoding.EncodeToString(mac.Sum(nil)):
		return "SignatureDoesNotMatch"
	case request.Get("AccessKeyId") == SessionKeyID && request.Get("SecurityToken") != SessionToken:
		return "MissingSecurityToken"
	case s.nonces[nonce]:
		return "SignatureNonceUsed"
	}
	s.nonces[nonce] = true
	return ""
}
