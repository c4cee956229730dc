package alicloud_test

import (
	"crypto/ed25519"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers/alicloud"
	"github.com/sealer-seed/sealer/providers/alicloud/cloud"
	standin "github.com/sealer-seed/sealer/test/standin/alicloud"
)

func TestDataDisksAreFoundForATypeThatTakesOnlyESSDs(t *testing.T) {
	t.Parallel()
	account := standin.New()
	ensure(t, account, fileOf(t, "masters: {count: 1, instanceType: ecs.c7.large, dataDisks: [20]}"))
	equal(t, "category", requested(account, "Instance", "DataDisk.1.Category"), []string{"cloud_essd"})
}

func TestAnImagesNameMeansThePlainImageOnATypeThatBootsIt(t *testing.T) {
	t.Parallel()
	for fields, want := range map[string]string{
		"osImage: ubuntu_22_04, systemDisk: 40":                       "ubuntu_22_04_x64_20G_alibase_20260119.vhd ecs.c7.large",
		"osImage: ubuntu_22_04_x64_100G":                              "ubuntu_22_04_x64_100G_with_gpu_driver_and_cuda_alibase_20260520.vhd ecs.c7.large",
		"memory: 8":                                                   standin.NewestImage + " " + standin.NVMeType,
		"memory: 8, osImage: centos_7":                                "centos_7_6_x64_20G_alibase_20211130.vhd ecs.c5.xlarge",
		"memory: 8, osImage: centos_7_6_x64_20G_alibase_20211130.vhd": "centos_7_6_x64_20G_alibase_20211130.vhd ecs.c5.xlarge",
	} {
		t.Run(fields, func(t *testing.T) {
			account := standin.New()
			ensure(t, account, fileOf(t, "masters: {count: 1, "+fields+"}"))
			made := account.Resources("Instance")[0].Request
			equal(t, "made", made.Get("ImageId")+" "+made.Get("InstanceType"), want)
		})
	}
}

func TestAVPCOfAnySizeGetsVSwitchesThatFit(t *testing.T) {
	t.Parallel()
	for nodeCIDR, want := range map[string][]string{
		"172.16.0.0/12":  {"172.16.0.0/16", "172.17.0.0/16", "172.18.0.0/16"},
		"192.168.0.0/24": {"192.168.0.0/27", "192.168.0.32/27", "192.168.0.64/27"},
		"192.168.0.0/28": {"192.168.0.0/29", "192.168.0.8/29"},
	} {
		t.Run(nodeCIDR, func(t *testing.T) {
			account := standin.New()
			// Both pools start in the first zone, so the smallest vSwitch there fills up.
			equal(t, "hosts", len(ensure(t, account, pools(t, 3, 5, "network: {nodeCIDR: "+nodeCIDR+"}"))), 8)
			equal(t, "vSwitches", requested(account, "VSwitch", "CidrBlock"), want)
		})
	}
}

func TestWhatTheCloudWouldRefuseStopsAPlanAndMakesNothing(t *testing.T) {
	t.Parallel()
	doubleDash := pools(t, 1, 0)
	doubleDash.Name = "a--b"
	const small = "network: {nodeCIDR: 192.168.0.0/28}"
	for want, file := range map[string]*clusterfile.File{
		"no public image":    fileOf(t, "masters: {count: 1, osImage: debain}"),
		"needs 100 GiB":      fileOf(t, "masters: {count: 1, osImage: ubuntu_22_04_x64_100G, systemDisk: 40}"),
		"boots centos_7":     fileOf(t, "masters: {count: 1, osImage: centos_7, instanceType: "+standin.NVMeType+"}"),
		"cn-chengdu-x":       pools(t, 1, 0, "alicloud: {zones: [cn-chengdu-a, cn-chengdu-x]}"),
		"room for 8 hosts":   pools(t, 1, 8, small),
		"room for 2 zones":   pools(t, 1, 0, small, "alicloud: {zones: [cn-chengdu-a, cn-chengdu-b, cn-chengdu-c]}"),
		"two dashes":         doubleDash,
		"no VPC vpc-unknown": pools(t, 1, 0, "alicloud: {vpcID: vpc-unknown}"),
	} {
		t.Run(want, func(t *testing.T) {
			account := standin.New()
			_, err := newLaptop(t, account, file).Preview(t.Context(), file)
			wantError(t, err, want)
			_, err = newLaptop(t, account, file).Ensure(t.Context(), file)
			wantError(t, err, want)
			equal(t, "changes", account.Changes(), 0)
		})
	}
}

func TestARefusalOfOneTypeOrZoneMovesOnToTheNext(t *testing.T) {
	t.Parallel()
	const smallest, nextType, nextZone = "ecs.c7.large", standin.NVMeType + " cn-chengdu-a", "ecs.c7.large cn-chengdu-b"
	for code, c := range map[string]struct{ closed, want string }{
		"InvalidInstanceType.ValueUnauthorized": {smallest, nextType},
		"InvalidInstanceType.ValueNotSupported": {smallest, nextType},
		"InstanceType.Offline":                  {smallest, nextType},
		"InvalidParameter.NotMatch":             {smallest, nextType},
		"InvalidHpcClusterId.Necessary":         {smallest, nextType},
		"InstanceDiskNumLimitExceed":            {smallest, nextType},
		"InvalidInstanceType.ZoneNotSupported":  {standin.Zones[0], nextZone},
		"ResourceNotAvailable":                  {standin.Zones[0], nextZone},
		"Zone.NotOpen":                          {standin.Zones[0], nextZone},
		"InvalidVSwitchId.IpNotEnough":          {standin.Zones[0], nextZone},
	} {
		t.Run(code, func(t *testing.T) {
			account := standin.New()
			account.Closed = map[string]string{c.closed: code}
			ensure(t, account, fileOf(t, "masters: {count: 1}"))
			made := account.Resources("Instance")[0].Request
			equal(t, "made", made.Get("InstanceType")+" "+made.Get("ZoneId"), c.want)
		})
	}
}

func TestTheLastRefusalIsNamedWhenNoChoiceIsLeft(t *testing.T) {
	t.Parallel()
	account, file := standin.New(), fileOf(t, "masters: {count: 1, dataDisks: [40000], instanceType: ecs.c5.xlarge}")
	_, err := newLaptop(t, account, file).Ensure(t.Context(), file)
	wantError(t, err, "InvalidDataDiskSize")

	// The next size up does not help an account that is out of quota.
	file = fileOf(t, "masters: {count: 1}")
	account.Closed = map[string]string{"ecs.c7.large": "QuotaExceeded"}
	_, err = newLaptop(t, account, file).Ensure(t.Context(), file)
	wantError(t, err, "raise the quota")
}

func TestPassingRefusalsAreOutwaited(t *testing.T) {
	t.Parallel()
	eip := []string{
		"InvalidBindingStatus",
		"InvalidStatus.EcsStatusNotSupport",
		"InvalidStatus.EniStatusNotSupport",
		"OperationFailed.EcsMigrating",
	}
	for action, codes := range map[string][]string{
		"AssociateEipAddress":   eip,
		"UnassociateEipAddress": eip,
		"AllocateEipAddress":    {"FrequentPurchase.EIP"},
		"CreateVSwitch":         {"OperationFailed.DistibuteLock", "InvalidStatus.RouteEntry", "CreateVSwitch.IncorrectStatus.cbnStatus", "UnknownError"},
		"DeleteVSwitch":         {"OperationDenied.OtherSubnetProcessing", "InternalError"},
		"DeleteKeyPairs":        {"InvalidParameter.KeypairAlreadyAttachedInstance"},
		"StartInstance":         {"Throttling.User"},
	} {
		t.Run(action, func(t *testing.T) {
			account, file := standin.New(), pools(t, 1, 0)
			account.Refusals = map[string][]string{action: codes}
			ensure(t, account, file)
			_, err := account.Do("StopInstance", "InstanceId", account.Resources("Instance")[0].ID)
			check(t, err)
			ensure(t, account, file)
			check(t, newLaptop(t, account, file).Destroy(t.Context(), file))
			equal(t, "refusals and resources left", len(account.Refusals[action])+len(account.Resources("")), 0)
		})
	}
}

// lossy carries out each removal, and loses its first reply.
type lossy struct {
	*laptop
	lost []string
}

func (l *lossy) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := l.laptop.RoundTrip(r)
	action := r.URL.Query().Get("Action")
	if slices.Contains(l.lost, action) || !slices.ContainsFunc([]string{"Delete", "Revoke", "Release", "Unassociate"}, func(verb string) bool {
		return strings.HasPrefix(action, verb)
	}) {
		return reply, err
	}
	l.lost = append(l.lost, action)
	return nil, io.ErrUnexpectedEOF
}

func TestARemovalWhoseReplyIsLostCanBeRepeated(t *testing.T) {
	t.Parallel()
	account, file := standin.New(), pools(t, 1, 0, "alicloud: {allowFrom: [192.0.2.1]}")
	ensure(t, account, pools(t, 1, 0, "alicloud: {allowFrom: [192.0.2.2]}"))
	network := &lossy{laptop: &laptop{account: account}}
	seed, err := alicloud.New(file, t.TempDir(), "", cloud.Options{Transport: network, Tick: 2 * time.Microsecond, Note: func(string) {}})
	check(t, err)
	_, err = seed.Ensure(t.Context(), file)
	check(t, err)
	check(t, seed.Destroy(t.Context(), file))
	equal(t, "replies lost", len(network.lost), 8)
	equal(t, "left", len(account.Resources("")), 0)
}

func TestARoleThatWasNotAttachedIsAnError(t *testing.T) {
	t.Parallel()
	account, file := standin.New(), pools(t, 1, 0)
	ensure(t, account, file)
	file.Cloud.RAMRole = "masters"
	account.Refusals = map[string][]string{"AttachInstanceRamRole": {"InvalidRamRole.NotEcsRole"}}
	_, err := newLaptop(t, account, file).Ensure(t.Context(), file)
	wantError(t, err, "InvalidRamRole.NotEcsRole")
}

func TestThrottlingDoesNotLeaveAHostTrustedOnFirstUse(t *testing.T) {
	t.Parallel()
	account, file := standin.New(), pools(t, 1, 0)
	ensure(t, account, file)
	key, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	check(t, err)
	line := string(ssh.MarshalAuthorizedKey(key))
	account.Set(account.Resources("Instance")[0].ID, "console", "-----BEGIN SSH HOST KEY KEYS-----\n"+line+"-----END SSH HOST KEY KEYS-----")
	account.Refusals = map[string][]string{"GetInstanceConsoleOutput": {"Throttling"}}
	known, err := os.ReadFile(ensure(t, account, file)[0].KnownHosts)
	check(t, err)
	equal(t, "the key is known", strings.HasSuffix(string(known), line), true)
}
