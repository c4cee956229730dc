package planner

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/fsm"
)

func specWithBucket() plan.Spec {
	spec := testSpec(1, 1)
	spec.Backup = plan.Backup{Interval: time.Hour, S3: plan.S3{Endpoint: "https://s3.example.com", Bucket: "vault", SecretKey: "hunter2"}}
	return spec
}

func TestAClusterIsInstalledOnceItsAddonsAreApplied(t *testing.T) {
	want(t, "at the bootstrap", Installed(bootstrapped(t, testSpec(1, 1)).s), false)
	c := installed(t, testSpec(1, 1))
	want(t, "at the end", Installed(c.s), true)
	c.s.Spec.Manifests = []plan.Manifest{{Text: "not applied yet"}}
	want(t, "before a manifest", Installed(c.s), false)
}

func TestTheStatusHasTheAgeOfTheLastGoodCopy(t *testing.T) {
	c := installed(t, specWithBucket())
	status := func() plan.Status { return NewDesired(c.s).Summarize(c.o) }
	want(t, "before the first", status().OffSite, plan.OffSiteStatus{Bucket: "s3://vault"})
	record := func(age time.Duration) {
		c.commit(fsm.RecordOffSite{Place: c.s.Spec.Backup.S3.Place(), URL: "s3://vault/one", Taken: c.o.Now.Add(-age)})
	}
	record(time.Hour)
	want(t, "its age", status().OffSite.AgeSeconds, 3600)
	want(t, "the warnings", len(status().Warnings), 0)
	record(3 * time.Hour)
	wantText(t, "the warnings", fmt.Sprint(status().Warnings), "older than two intervals")
	c.s.Spec.Backup.S3.SecretKey = "another"
	want(t, "with another key", status().OffSite.Archive, "s3://vault/one")
	c.s.Spec.Backup.S3.Bucket = "other"
	want(t, "with another bucket", status().OffSite, plan.OffSiteStatus{Bucket: "s3://other"})
}

func TestTheBucketsKeyIsInNoPlanStatusOrReview(t *testing.T) {
	c := installed(t, specWithBucket())
	c.commit(fsm.RecordOffSite{Place: c.s.Spec.Backup.S3.Place(), Settings: c.s.Spec.Backup.UploadDigest(), Taken: c.o.Now})
	next := c.s.Spec
	next.Backup.S3.SecretKey = "hunter2, anew"
	review, err := ReviewSpec(c.s.Spec, next, nil)
	want(t, "the review's error", err, nil)
	text, err := json.Marshal([]any{c.s.Plans, c.s.OffSite, NewDesired(c.s).Summarize(c.o), review, review.Lines()})
	want(t, "the encoder's error", err, nil)
	want(t, "that it shows", strings.Contains(string(text), "hunter2"), false)
}

func TestABucketDisruptsNoHostAndIsNotDroppedUnasked(t *testing.T) {
	c := installed(t, testSpec(1, 1))
	before := c.s.Spec.Settings
	c.edit(func(s *plan.Spec) { s.Backup = specWithBucket().Backup })
	c.decide()
	want(t, "the rollout slots", len(c.s.Slots), 0)
	wantText(t, "the losses", fmt.Sprint(Weakenings(c.s.Spec.Settings, before)), "drop backup.s3")
}
