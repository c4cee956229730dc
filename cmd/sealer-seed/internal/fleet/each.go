package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"k8s.io/client-go/util/workqueue"
)

const hostsAtOnce = 64

// ErrNoMaster means that there was no master to ask.
var ErrNoMaster = errors.New("no master can be reached")

// Visit works on many hosts at once, and returns when all are done.
func Visit[H any](hosts []H, work func(H)) {
	// A host's work is begun even after an interrupt, since it may be a clean-up.
	workqueue.ParallelizeUntil(context.Background(), hostsAtOnce, len(hosts), func(i int) { work(hosts[i]) })
}

// Each is Visit for work that may fail. No failure stops the others.
func (hosts Hosts) Each(work func(*Host) error) error {
	_, err := Gather(hosts, func(h *Host) (any, error) { return nil, work(h) })
	return err
}

// Gather is Each for work that has a result. It gives every host's, also beside an error.
func Gather[T any](hosts Hosts, ask func(*Host) (T, error)) (map[*Host]T, error) {
	var mu sync.Mutex
	answers, errs := map[*Host]T{}, map[*Host]error{}
	Visit(hosts, func(h *Host) {
		answer, err := ask(h)
		mu.Lock()
		defer mu.Unlock()
		answers[h], errs[h] = answer, err
	})
	return answers, hosts.Errors(errs)
}

// First asks all hosts at once, and returns the first answer.
func First[T any](ctx context.Context, hosts Hosts, ask func(context.Context, *Host) (T, error)) (none T, _ *Host, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type reply struct {
		host  *Host
		value T
		err   error
	}
	replies := make(chan reply, len(hosts))
	for _, h := range hosts {
		go func() {
			value, err := ask(ctx, h)
			replies <- reply{h, value, err}
		}()
	}
	errs := map[*Host]error{}
	for range hosts {
		r := <-replies
		if r.err == nil {
			return r.value, r.host, nil
		}
		errs[r.host] = r.err
	}
	return none, nil, cmp.Or(hosts.Errors(errs), ErrNoMaster)
}

// Errors joins those of these hosts, in their order. It says once what went wrong in the same way on many.
func (hosts Hosts) Errors(errs map[*Host]error) error {
	var shapes []string
	alike := map[string]Hosts{}
	for _, h := range hosts.Where(func(h *Host) bool { return errs[h] != nil }) {
		shape := strings.NewReplacer(h.Name, "", h.Address, "").Replace(errs[h].Error())
		if alike[shape] == nil {
			shapes = append(shapes, shape)
		}
		alike[shape] = append(alike[shape], h)
	}
	var distinct []error
	for _, shape := range shapes {
		err, others := errs[alike[shape][0]], alike[shape][1:]
		if len(others) > 0 {
			err = fmt.Errorf("%w\n  the same on %s", err, others.Names())
		}
		distinct = append(distinct, err)
	}
	return errors.Join(distinct...)
}
