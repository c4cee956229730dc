package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

const hostsAtOnce = 64

// ErrNoMaster means that there was no master to ask.
var ErrNoMaster = errors.New("no master can be reached")

// Visit works on many hosts at once, and returns when all are done.
func (hosts Hosts) Visit(work func(*Host)) {
	var group sync.WaitGroup
	slots := make(chan struct{}, hostsAtOnce)
	for _, h := range hosts {
		slots <- struct{}{}
		group.Go(func() {
			work(h)
			<-slots
		})
	}
	group.Wait()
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
	hosts.Visit(func(h *Host) {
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

// Errors joins those of these hosts, in their order.
func (hosts Hosts) Errors(errs map[*Host]error) error {
	var all hostErrors
	for _, h := range hosts {
		all.add(h, errs[h])
	}
	return all.err()
}

// hostErrors says once what went wrong in the same way on many hosts.
type hostErrors []hostError

type hostError struct {
	err   error
	shape string
	also  []string
}

func (all *hostErrors) add(h *Host, err error) {
	if err == nil {
		return
	}
	shape := strings.NewReplacer(h.Name, "", h.Address, "").Replace(err.Error())
	if i := slices.IndexFunc(*all, func(e hostError) bool { return e.shape == shape }); i >= 0 {
		(*all)[i].also = append((*all)[i].also, h.Name)
		return
	}
	*all = append(*all, hostError{err: err, shape: shape})
}

func (all hostErrors) err() error {
	var errs []error
	for _, e := range all {
		if len(e.also) > 0 {
			e.err = fmt.Errorf("%w\n  the same on %s", e.err, strings.Join(e.also, ", "))
		}
		errs = append(errs, e.err)
	}
	return errors.Join(errs...)
}
