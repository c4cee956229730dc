// Package cloud makes and removes one cluster's resources in Alibaba Cloud, for the seed and for the leader.
//
// It keeps no state. A resource is found by its name or its parent, never by a query on tags, which lags;
// it is ours only if it has our mark; and it is made under a token that any laptop derives alike.
package cloud

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sealer-seed/sealer/internal/sleep"
	"github.com/sealer-seed/sealer/plan"
)

// Waits are counted in ticks.
const (
	callTries      = 12
	longestBackOff = 20
	stateTimeout   = 600
	// listTimeout is how long a resource that was just made may be missing from a listing.
	listTimeout = 15
)

// Options say how the cloud is reached. Only Note is needed.
type Options struct {
	Note func(string)
	// Inside is true on a master, which has its role's credentials and no way to the internet.
	Inside bool
	// Transport and Tick default to the standard transport and a second.
	Transport http.RoundTripper
	Tick      time.Duration
}

// Account is one cluster's part of an account. It is safe for concurrent use.
type Account struct {
	Options
	Cluster string
	Cloud   plan.Cloud
	keys    *keys

	mu sync.Mutex
	// answers holds what the catalogue has said, by the question.
	answers map[string]any
}

// Open finds credentials, and makes no call.
func Open(cluster string, c plan.Cloud, o Options) (_ *Account, err error) {
	o.Tick = cmp.Or(o.Tick, time.Second)
	o.Transport = cmp.Or(o.Transport, http.DefaultTransport)
	a, role := &Account{Options: o, Cluster: cluster, Cloud: c, answers: map[string]any{}}, ""
	if o.Inside {
		role = c.RAMRole
	}
	a.keys, err = findKeys(role)
	return a, err
}

// ProfileRegion is the region of the CLI's profile that gave the credentials, if one did.
func (a *Account) ProfileRegion() string { return a.keys.region }

type service struct{ product, version string }

var (
	ecs = service{"Ecs", "2014-05-26"}
	vpc = service{"Vpc", "2016-04-28"}
)

func (a *Account) endpoint(s service) string {
	name := strings.ToLower(s.product)
	if a.Inside {
		name += "-vpc"
	}
	return cmp.Or(os.Getenv("SEALER_ALICLOUD_ENDPOINT"), name+"."+a.Cloud.Region+".aliyuncs.com")
}

// Error is a refusal by the API.
type Error struct {
	Status                   int
	Code, Message, RequestID string
}

var remedies = map[string]string{
	"QuotaExceed":           "raise the quota, or ask for less",
	"QuotaExceeded":         "raise the quota, or ask for less",
	"InvalidSecurityToken":  "renew the session's keys, and run this again",
	"Forbidden":             "grant that action to these credentials",
	"InsufficientBalance":   "top up the account",
	"InvalidAccessKeyId":    "check ALIBABA_CLOUD_ACCESS_KEY_ID",
	"SignatureDoesNotMatch": "check ALIBABA_CLOUD_ACCESS_KEY_SECRET",
}

func (e *Error) Error() string {
	// A wrong signature is answered with all that was signed, the password too.
	message, _, _ := strings.Cut(e.Message, "server string to sign")
	text := fmt.Sprintf("%s: %s (request %s)", e.Code, strings.TrimSpace(message), e.RequestID)
	if class, _, _ := strings.Cut(e.Code, "."); remedies[class] != "" {
		text += "; " + remedies[class]
	}
	return text
}

type unreachable struct{ error }

func (u unreachable) Unwrap() error { return u.error }

var (
	// passing holds the codes that say to try again, most of them as Terraform's provider does.
	passing = anyOf(
		`Throttling`, `ServiceUnavailable`, `SystemBusy`, `^InternalError`, `^UnknownError`, `^FrequentPurchase`,
		`TaskConflict`, `OperationConflict`, `TokenProcessing`, `DistibuteLock`, `OtherSubnet`,
		`Incorrect\w*Status`, `^InvalidStatus\.`, `^InvalidBindingStatus`, `EcsMigrating`, `KeypairAlreadyAttachedInstance`,
	)
	throttled = anyOf(`Throttling`)
	gone      = anyOf(`NotFound$`, `RuleNotExist$`)
	mismatch  = anyOf(`^IdempotentParameterMismatch`)
	occupied  = anyOf(`^DependencyViolation`)
)

func anyOf(codes ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(codes, "|")) }

func is(err error, code *regexp.Regexp) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && code.MatchString(refusal.Code)
}

func unless(err error, code *regexp.Regexp) error {
	if is(err, code) {
		return nil
	}
	return err
}

func mayPass(err error) bool {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status >= http.StatusInternalServerError || is(err, passing)
	}
	return errors.As(err, new(unreachable)) && !errors.As(err, new(*tls.CertificateVerificationError))
}

type params map[string]string

func (p params) with(more params) params {
	both := maps.Clone(p)
	maps.Copy(both, more)
	return both
}

// call backs off from what may pass. Every call here may be repeated, if only by its token.
func (a *Account) call(ctx context.Context, s service, action string, p params, reply any) error {
	return a.callWhile(ctx, mayPass, s, action, p, reply)
}

func (a *Account) callWhile(ctx context.Context, again func(error) bool, s service, action string, p params, reply any) (err error) {
	for try := range callTries {
		if err = a.send(ctx, s, action, p, reply); !again(err) {
			break
		}
		ticks := min(1<<try, longestBackOff)
		if !sleep.For(ctx, time.Duration(ticks)*(a.Tick/2+rand.N(a.Tick/2))) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", action, err)
	}
	return nil
}

var errNotInTime = errors.New("not in time; run this again to go on")

// condition asks the cloud whether something holds.
type condition func(context.Context) (bool, error)

// await looks each tick, until look is content.
func (a *Account) await(ctx context.Context, what string, ticks int, look condition) error {
	for range ticks {
		if done, err := look(ctx); done || err != nil {
			return err
		}
		if !sleep.For(ctx, a.Tick) {
			return context.Cause(ctx)
		}
	}
	return fmt.Errorf("%s: %w", what, errNotInTime)
}

// awaitState has refresh list a resource again each tick, until what was last listed is ready.
func (a *Account) awaitState(ctx context.Context, what string, ready func() bool, refresh condition) error {
	return a.await(ctx, what, stateTimeout, func(ctx context.Context) (bool, error) {
		if ready() {
			return true, nil
		}
		_, err := refresh(ctx)
		return ready(), err
	})
}

// paging is part of each page. A listing has either of the two.
type paging struct {
	TotalCount int
	NextToken  string
}

// list reads every page of a reply such as {"Vpcs": {"Vpc": [...]}}.
func list[T any](ctx context.Context, a *Account, s service, action, outer string, p params) (all []T, _ error) {
	byToken := p["MaxResults"] != ""
	for number := 1; ; number++ {
		if !byToken {
			p = p.with(params{"PageSize": "50", "PageNumber": strconv.Itoa(number)})
		}
		var raw json.RawMessage
		if err := a.call(ctx, s, action, p, &raw); err != nil {
			return nil, err
		}
		var at paging
		var fields map[string]json.RawMessage
		var inner map[string][]T
		if err := errors.Join(json.Unmarshal(raw, &at), json.Unmarshal(raw, &fields), json.Unmarshal(fields[outer], &inner)); err != nil {
			return nil, fmt.Errorf("%s: %w", action, err)
		}
		before := len(all)
		for _, items := range inner {
			all = append(all, items...)
		}
		if (byToken && at.NextToken == "") || (!byToken && (len(all) >= at.TotalCount || len(all) == before)) {
			return all, nil
		}
		p = p.with(params{"NextToken": at.NextToken})
	}
}

// name is that of the cluster's key pair, VPC, security group and EIP.
func (a *Account) name() string { return "sealer-" + a.Cluster }

func token(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, parts...)))[:48]
}

// makeOnce has a resource made, unless find sees it. A token that was used for one which is since gone, or with
// other parameters, would never make one: the next is taken, but only once a listing has had the time to show the first.
func (a *Account) makeOnce(ctx context.Context, what string, find condition, create func(attempt int) error) error {
	const attempts = 100
	found, err := find(ctx)
	for attempt := 0; !found && err == nil; attempt++ {
		if attempt == attempts {
			return fmt.Errorf("%s was asked for %d times, and never came", what, attempts)
		}
		err = unless(create(attempt), mismatch)
		if err == nil {
			err = a.await(ctx, what, listTimeout, find)
		}
		found = err == nil
		if errors.Is(err, errTryAnother) || errors.Is(err, errNotInTime) {
			err = nil
		}
	}
	if err != nil {
		return fmt.Errorf("make %s: %w", what, err)
	}
	return nil
}

// errTryAnother means that an attempt made nothing, for certain.
var errTryAnother = errors.New("try another")
