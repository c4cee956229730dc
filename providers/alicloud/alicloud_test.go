package alicloud_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/providers/alicloud"
	"github.com/sealer-seed/sealer/providers/alicloud/cloud"
	standin "github.com/sealer-seed/sealer/test/standin/alicloud"
)

const password = "Tr0ub4dor&3"

func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"ALIBABA_CLOUD_ACCESS_KEY_ID": standin.KeyID, "ALIBABA_CLOUD_ACCESS_KEY_SECRET": standin.KeySecret, "SEALER_ALICLOUD_ENDPOINT": "127.0.0.1:1",
		"ALIBABA_CLOUD_REGION_ID": "", "RegionID": "", "ALIBABA_CLOUD_ECS_METADATA": "", "ALIBABA_CLOUD_CREDENTIALS_URI": "",
		"ALIBABA_CLOUD_PROFILE": "", "ALIBABA_CLOUD_CREDENTIALS_FILE": "", "ALIBABA_CLOUD_OIDC_TOKEN_FILE": "",
		"ALIBABA_CLOUD_ECS_METADATA_DISABLED": "true",
	} {
		_ = os.Setenv(name, value) // the names are valid
	}
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func fileOf(t *testing.T, lines ...string) *clusterfile.File {
	t.Helper()
	if !strings.HasPrefix(lines[0], "ssh:") {
		lines = append(lines, "ssh: {passwd: '"+password+"'}")
	}
	file, err := clusterfile.Parse(
		"Clusterfile",
		[]byte("apiVersion: sealer.aliyun.com/v1alpha1\nkind: Cluster\nmetadata: {name: c}\nspec:\n  "+
			strings.Join(append([]string{"image: k:1", "provider: ALI_CLOUD"}, lines...), "\n  ")),
	)
	check(t, err)
	return file
}

func pools(t *testing.T, masters, nodes int, more ...string) *clusterfile.File {
	return fileOf(
		t,
		append(
			more,
			fmt.Sprintf("masters: {count: %d, cpu: 4, memory: 8}", masters),
			fmt.Sprintf("nodes: {count: %d, cpu: 5, memory: 8, dataDisks: [100]}", nodes),
		)...)
}

// laptop is a seed with no files of an earlier one. It hands its calls straight to the stand-in.
type laptop struct {
	providers.Cloud
	ctx     context.Context
	die     context.CancelFunc
	account *standin.Server
	calls   atomic.Int64
	last    int64
}

func newLaptop(t *testing.T, account *standin.Server, file *clusterfile.File) *laptop {
	return dyingLaptop(t, account, file, 0)
}

// dyingLaptop dies once the account has carried out call number lastCall, before the reply comes. With 0 it lives on.
func dyingLaptop(t *testing.T, account *standin.Server, file *clusterfile.File, lastCall int) *laptop {
	l := &laptop{account: account, last: int64(lastCall)}
	l.ctx, l.die = context.WithCancel(t.Context())
	var err error
	l.Cloud, err = alicloud.New(file, t.TempDir(), "", cloud.Options{Transport: l, Tick: 2 * time.Microsecond, Note: func(string) {}})
	check(t, err)
	return l
}

func (l *laptop) RoundTrip(r *http.Request) (*http.Response, error) {
	call, reply := l.calls.Add(1), httptest.NewRecorder()
	if l.last == 0 || call <= l.last {
		r = r.Clone(r.Context())
		if r.URL.Scheme == "https" {
			r.TLS = &tls.ConnectionState{}
		}
		l.account.ServeHTTP(reply, r)
	}
	if l.last > 0 && call >= l.last {
		l.die()
		return nil, context.Canceled
	}
	return reply.Result(), nil
}

func ensure(t *testing.T, account *standin.Server, file *clusterfile.File) []providers.Machine {
	t.Helper()
	machines, err := newLaptop(t, account, file).Ensure(t.Context(), file)
	check(t, err)
	return machines
}

// requested sorts the values that the resources of a kind have for a parameter.
func requested(account *standin.Server, kind, name string) (values []string) {
	for _, r := range account.Resources(kind) {
		values = append(values, r.Request[name]...)
	}
	slices.Sort(values)
	return values
}

func namesOf(machines []providers.Machine, keep func(providers.Machine) bool) (names []string) {
	for _, m := range machines {
		if keep(m) {
			names = append(names, m.Name)
		}
	}
	return names
}

func surplus(m providers.Machine) bool { return m.Surplus }

// oneOfEach counts a system disk for each instance, and a data disk for each worker.
func oneOfEach(masters, workers int) map[string]int {
	return map[string]int{
		"KeyPair":       1,
		"Vpc":           1,
		"VSwitch":       3,
		"SecurityGroup": 1,
		"EipAddress":    1,
		"Instance":      masters + workers,
		"Disk":          masters + 2*workers,
	}
}

func TestKilledAfterAnyCallItMakesOneOfEach(t *testing.T) {
	t.Parallel()
	file := pools(t, 1, 1)
	for last, done := 1, false; !done; last++ {
		account := standin.New()
		account.Lag, account.ThrottleEvery = 8, 11
		first := dyingLaptop(t, account, file, last)
		_, err := first.Ensure(first.ctx, file)
		done = first.ctx.Err() == nil
		if done {
			check(t, err)
		}
		equal(t, "hosts", len(ensure(t, account, file)), 2)
		equal(t, fmt.Sprint("made, with a kill after call ", last), account.Made(), oneOfEach(1, 1))

		killed := dyingLaptop(t, account, file, last)
		_ = killed.Destroy(killed.ctx, file) // it may be killed
		check(t, newLaptop(t, account, file).Destroy(t.Context(), file))
		equal(t, "left", len(account.Resources("")), 0)
	}
}

// untilDone kills one laptop after another, each a call later than the one before, and sooner again once that has changed something.
func untilDone(t *testing.T, account *standin.Server, file *clusterfile.File, work func(*laptop) error) {
	for last := 1; ; last++ {
		before, l := account.Changes(), dyingLaptop(t, account, file, last)
		if err := work(l); l.ctx.Err() == nil {
			check(t, err)
			return
		}
		if account.Changes() > before {
			last = max(last-2, 0)
		} else if last > 50 {
			// Only the reading of each instance's host keys comes so late, which changes nothing.
			last *= 2
		}
	}
}

func TestKilledAgainAndAgainItMakes150InstancesOnce(t *testing.T) {
	t.Parallel()
	account, file := standin.New(), pools(t, 3, 147)
	untilDone(t, account, file, func(l *laptop) error {
		_, err := l.Ensure(l.ctx, file)
		return err
	})
	equal(t, "made", account.Made(), oneOfEach(3, 147))
	equal(t, "hosts", len(ensure(t, account, file)), 150)
	untilDone(t, account, file, func(l *laptop) error { return l.Destroy(l.ctx, file) })
	equal(t, "left", len(account.Resources("")), 0)
}

func TestTheSmallestTypeInStockIsSpreadOverTheZones(t *testing.T) {
	t.Parallel()
	account, file := standin.New(), pools(t, 3, 3, "alicloud: {allowFrom: [198.51.100.7]}")
	preview, err := newLaptop(t, account, file).Preview(t.Context(), file)
	check(t, err)
	equal(t, "the plan", preview[4], "make c-node-1 as ecs.c7.2xlarge (8 CPUs, 16 GiB), with data disks of [100] GiB")
	equal(t, "changes by a plan", account.Changes(), 0)

	a, b := standin.Zones[0], standin.Zones[1]
	account.SoldOut, account.Vanishing = []string{"ecs.c5.xlarge/" + a}, []string{"ecs.c7.2xlarge/" + b}
	machines := ensure(t, account, file)
	var got []string
	for _, r := range account.Resources("Instance") {
		got = append(
			got,
			strings.Join(
				[]string{
					r.Request.Get("InstanceName"),
					r.Request.Get("InstanceType"),
					r.Request.Get("ZoneId")[11:],
					r.Request.Get("SystemDisk.Category"),
				},
				" ",
			),
		)
	}
	equal(t, "instances", slices.Sorted(slices.Values(got)), []string{
		"c-master-1 ecs.c5.xlarge b cloud_ssd", "c-master-2 ecs.c5.xlarge b cloud_ssd", "c-master-3 ecs.c5.xlarge c cloud_ssd",
		"c-node-1 ecs.c7.2xlarge a cloud_essd", "c-node-2 ecs.c7.2xlarge c cloud_essd", "c-node-3 ecs.c7.2xlarge c cloud_essd",
	})
	equal(t, "image", slices.Compact(requested(account, "Instance", "ImageId")), []string{standin.NewestImage})
	equal(
		t,
		"reached through another",
		len(namesOf(machines, func(m providers.Machine) bool { return m.Via != nil && m.Via.Address == "203.0.113.1" })),
		5,
	)

	ensure(t, account, pools(t, 3, 3, "alicloud: {allowFrom: [192.0.2.0/24]}"))
	equal(
		t,
		"rules",
		requested(account, "SecurityGroup", standin.Rules),
		[]string{"22/22 192.0.2.0/24 made by sealer-seed for c", "6443/6443 192.0.2.0/24 made by sealer-seed for c"},
	)
}

func TestHostsAreReplacedOneAtATime(t *testing.T) {
	t.Parallel()
	account := standin.New()
	ensure(t, account, pools(t, 1, 3))
	file := fileOf(t, "masters: {count: 1, cpu: 8}", "nodes: {count: 1, cpu: 8}")
	l := newLaptop(t, account, file)
	for _, want := range [][]string{{"c-node-2", "c-node-3"}, {"c-master-1"}, {"c-node-1"}, nil} {
		machines, err := l.Replace(t.Context(), file)
		check(t, err)
		equal(t, "surplus", namesOf(machines, surplus), want)
		check(t, l.Prune(t.Context(), file, append(want, "c-master-1-r1")))
	}
	machines := ensure(t, account, file)
	equal(t, "hosts", requested(account, "Instance", "InstanceName"), []string{"c-master-1-r1", "c-node-1-r1"})
	equal(t, "the way in", machines[0].APIEndpoint, "203.0.113.1:6443")

	// A number that was used before has a used token.
	equal(t, "grown again", len(ensure(t, account, fileOf(t, "masters: {count: 1, cpu: 8}", "nodes: {count: 2, cpu: 8}"))), 3)
	check(t, l.Destroy(t.Context(), file))
	equal(t, "a second life", len(ensure(t, account, file)), 2)
}

func TestOnlyWhatWasMadeIsRemoved(t *testing.T) {
	t.Parallel()
	account := standin.New()
	do := func(action string, pairs ...string) string {
		id, err := account.Do(action, pairs...)
		check(t, err)
		return id
	}
	network := do("CreateVpc", "CidrBlock", "10.0.0.0/16", "VpcName", "sealer-c")
	subnet := do("CreateVSwitch", "VpcId", network, "CidrBlock", "10.0.0.0/24", "ZoneId", standin.Zones[3])
	do("AllocateEipAddress", "Name", "sealer-c")
	ids := func() (all []string) {
		for _, r := range account.Resources("") {
			all = append(all, r.ID)
		}
		return all
	}
	others := ids()
	for _, file := range []*clusterfile.File{pools(t, 1, 1), pools(t, 1, 1, "alicloud: {vpcID: "+network+"}")} {
		machines := ensure(t, account, file)
		equal(t, "in the given VPC", strings.HasPrefix(machines[1].Address, "10.0.0."), file.Cloud.VPCID != "")
		check(t, newLaptop(t, account, file).Destroy(t.Context(), file))
		equal(t, "left", ids(), others)
	}

	file := pools(t, 1, 0, "alicloud: {vpcID: "+network+"}")
	ensure(t, account, file)
	group := account.Resources("SecurityGroup")[0].ID
	do(
		"RunInstances",
		"InstanceName",
		"c-node-1",
		"VSwitchId",
		subnet,
		"SecurityGroupId",
		group,
		"ImageId",
		standin.NewestImage,
		"SystemDisk.Category",
		"cloud_essd",
		"InstanceType",
		"ecs.c7.large",
	)
	err := newLaptop(t, account, file).Destroy(t.Context(), file)
	if err == nil || !strings.Contains(err.Error(), "left in cn-chengdu: "+group+", the key pair") {
		t.Errorf("with a stranger's instance in the group: %v", err)
	}
	equal(t, "instances left", requested(account, "Instance", "InstanceName"), []string{"c-node-1"})
}

func TestMistakesMakeNothingAndShowNoSecret(t *testing.T) {
	const weakPassword = "xxx"
	account := standin.New()
	for want, file := range map[string]*clusterfile.File{
		"8 to 30 characters": pools(t, 1, 0, "ssh: {passwd: "+weakPassword+"}"), "give ssh.pk or ssh.passwd": pools(t, 1, 0, "ssh: {}"),
		"no type with 999 CPUs": fileOf(t, "masters: {count: 1, cpu: 999}"), "no VPC vpc-none": pools(t, 1, 0, "alicloud: {vpcID: vpc-none}"),
	} {
		_, err := newLaptop(t, account, file).Ensure(t.Context(), file)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		} else if strings.Contains(err.Error(), password) || strings.Contains(err.Error(), weakPassword) {
			t.Errorf("the error shows a password: %v", err)
		}
	}
	equal(t, "changes", account.Changes(), 0)

	file := pools(t, 1, 0)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("ALIBABA_CLOUD_ACCESS_KEY_ID", "")
	if _, err := alicloud.New(file, "", "", cloud.Options{}); !errors.Is(err, cloud.ErrNoCredentials) {
		t.Errorf("with no credentials: %v", err)
	}
	t.Setenv("ACCESSKEYID", standin.KeyID)
	t.Setenv("ACCESSKEYSECRET", "wrong")
	if _, err := newLaptop(
		t,
		account,
		file,
	).Find(t.Context(), file); err == nil || !strings.Contains(err.Error(), "SignatureDoesNotMatch") ||
		strings.Contains(err.Error(), standin.KeyID) {
		t.Errorf("with sealer's variables and a wrong secret: %v", err)
	}
}

func TestTheDocumentedPolicyCoversEveryCall(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/alicloud.md")
	check(t, err)
	account, file := standin.New(), pools(t, 1, 1, "alicloud: {allowFrom: [192.0.2.2]}")
	ensure(t, account, file)
	_, err = account.Do("StopInstance", "InstanceId", account.Resources("Instance")[0].ID)
	check(t, err)
	file = pools(t, 1, 1, "alicloud: {allowFrom: [192.0.2.1]}")
	file.Cloud.RAMRole = "masters"
	ensure(t, account, file)
	equal(t, "roles", requested(account, "Instance", "RamRoleName"), []string{"masters"})
	check(t, newLaptop(t, account, file).Destroy(t.Context(), file))
	for _, action := range account.Actions() {
		if !strings.Contains(string(manual), ":"+action+`"`) {
			t.Errorf("the policy lacks %s", action)
		}
	}
}

func TestResourcesOfANewerFormatAreLeftAlone(t *testing.T) {
	account, file := standin.New(), pools(t, 1, 0)
	_, err := account.Do("ImportKeyPair", "KeyPairName", "sealer-c", "PublicKeyBody", "ssh-rsa AAAA",
		"Tag.1.Key", "sealer-cluster", "Tag.1.Value", "c", "Tag.2.Key", "sealer-format", "Tag.2.Value", "2")
	check(t, err)
	seed, before := newLaptop(t, account, file), account.Changes()
	_, err = seed.Ensure(t.Context(), file)
	for _, err := range []error{err, seed.Destroy(t.Context(), file)} {
		if err == nil || !strings.Contains(err.Error(), `format "2"`) {
			t.Errorf("got %v", err)
		}
	}
	equal(t, "changes", account.Changes(), before)
}

func TestAFileWithoutAllowFromLeavesAClosedClusterClosed(t *testing.T) {
	t.Parallel()
	account, closed, stale := standin.New(), pools(t, 1, 0, "alicloud: {allowFrom: [192.0.2.0/24]}"), pools(t, 1, 0)
	ensure(t, account, closed)
	rules := requested(account, "SecurityGroup", standin.Rules)
	l := newLaptop(t, account, stale)
	_, err := l.Ensure(t.Context(), stale)
	check(t, err)
	equal(t, "rules", requested(account, "SecurityGroup", standin.Rules), rules)
	equal(t, "the spec's allowFrom", l.Settings().AllowFrom, closed.Cloud.AllowFrom)

	wider := pools(t, 1, 0, "alicloud: {allowFrom: [0.0.0.0/0]}")
	preview, err := newLaptop(t, account, wider).Preview(t.Context(), wider)
	check(t, err)
	equal(t, "the plan", preview, []string{"open SSH and the API to 0.0.0.0/0", "close SSH and the API to 192.0.2.0/24"})
}

func TestAClusterInAnotherVPCIsNotTakenForTheFiles(t *testing.T) {
	t.Parallel()
	account, file := standin.New(), pools(t, 1, 0)
	ensure(t, account, file)
	if description, err := newLaptop(
		t,
		account,
		file,
	).Describe(t.Context()); err != nil ||
		!strings.Contains(description, "at 203.0.113.1, made ") {
		t.Errorf("with its own file: %q, %v", description, err)
	}
	network, err := account.Do("CreateVpc", "CidrBlock", "10.0.0.0/16")
	check(t, err)
	if _, err := newLaptop(
		t,
		account,
		pools(t, 1, 0, "alicloud: {vpcID: "+network+"}"),
	).Describe(t.Context()); err == nil ||
		!strings.Contains(err.Error(), "another metadata.name") {
		t.Errorf("with another's: %v", err)
	}
}
