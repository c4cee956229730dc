package seeding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	hostsAtOnce  = 64
	callDeadline = 45 * time.Second
)

func where(targets []*target, keep func(*target) bool) []*target {
	return slices.DeleteFunc(slices.Clone(targets), func(t *target) bool { return !keep(t) })
}

// each works on all targets, and lets no failure stop the others.
func each(targets []*target, work func(*target) error) error {
	errs := make([]error, len(targets))
	var group errgroup.Group
	group.SetLimit(hostsAtOnce)
	for i, t := range targets {
		group.Go(func() error {
			errs[i] = work(t)
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs
	return collect(targets, errs)
}

var errNoMaster = errors.New("no master can be reached")

// first asks all targets at once, and returns the first answer.
func first[T any](ctx context.Context, targets []*target, ask func(context.Context, *target) (T, error)) (T, *target, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type reply struct {
		index int
		value T
		err   error
	}
	replies := make(chan reply, len(targets))
	for i, t := range targets {
		go func() {
			value, err := ask(ctx, t)
			replies <- reply{i, value, err}
		}()
	}
	errs := make([]error, len(targets))
	for range targets {
		r := <-replies
		if r.err == nil {
			return r.value, targets[r.index], nil
		}
		errs[r.index] = r.err
	}
	var none T
	return none, nil, cmp.Or(collect(targets, errs), errNoMaster)
}

func collect(targets []*target, errs []error) error {
	var all hostErrors
	for i, t := range targets {
		all.add(t, errs[i])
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

func (all *hostErrors) add(t *target, err error) {
	if err == nil {
		return
	}
	shape := strings.NewReplacer(t.Name, "", t.Address, "").Replace(err.Error())
	if i := slices.IndexFunc(*all, func(e hostError) bool { return e.shape == shape }); i >= 0 {
		(*all)[i].also = append((*all)[i].also, t.Name)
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
