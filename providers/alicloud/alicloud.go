// Package alicloud makes a cluster's hosts in Alibaba Cloud. One master has the public address, and the others are reached through it.
package alicloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh/knownhosts"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/providers"
	"github.com/sealer-seed/sealer/providers/alicloud/cloud"
	"github.com/sealer-seed/sealer/providers/internal/publickey"
)

// defaultRegion is sealer's.
const defaultRegion = "cn-chengdu"

// Provider serves one Clusterfile. Its only local files are host keys.
type Provider struct {
	account *cloud.Account
	files   userfiles.Dir
	// dir holds a known_hosts for each instance, as addresses are used again.
	dir string
	// listed is what the last list of machines was made from.
	listed *cloud.Inventory
	// leftOff names the instances that are not to be started.
	leftOff []string
}

var _ providers.Cloud = (*Provider)(nil)

// New makes no call. baseDir is where the file's relative paths resolve.
func New(file *clusterfile.File, home, baseDir string, options cloud.Options) (*Provider, error) {
	c := file.Cloud
	chosen := cmp.Or(c.Region, os.Getenv("ALIBABA_CLOUD_REGION_ID"), os.Getenv("RegionID"))
	c.Region = cmp.Or(chosen, defaultRegion)
	c.User = cmp.Or(file.SSH.User, "root")
	account, err := cloud.Open(file.Name, c, options)
	if err != nil {
		return nil, providers.LoginError{Err: err}
	}
	// A profile's region is not taken, as a cluster that was made in the default one would then be made a second time.
	if other := account.ProfileRegion(); chosen == "" && other != "" && other != defaultRegion {
		options.Note(fmt.Sprintf("warning: the region is %s, and not your profile's %s; name one in alicloud.region", defaultRegion, other))
	}
	return &Provider{
		account: account,
		files:   userfiles.Dir(baseDir),
		dir:     filepath.Join(home, "alicloud", file.Name),
		listed:  &cloud.Inventory{Account: account},
	}, nil
}

// Settings gives what the leader needs, to make workers like these.
func (p *Provider) Settings() plan.Cloud { return p.account.Cloud }

// resolveLogin reads the file's key, and gives its password.
func (p *Provider) resolveLogin(file *clusterfile.File) (password string, err error) {
	if file.SSH.PK != "" {
		p.account.Cloud.AuthorizedKey, err = publickey.Read(p.files, file.SSH.PK, file.SSH.PKPasswd)
	}
	if err != nil {
		return "", providers.LoginError{Err: fmt.Errorf("ssh.pk %s: %w", file.SSH.PK, err)}
	}
	switch password, err = p.files.Password(userfiles.Secret(file.SSH.Passwd)); {
	case err != nil:
		err = fmt.Errorf("ssh.passwd: %w", err)
	case password == "" && file.SSH.PK == "":
		err = errors.New("give ssh.pk or ssh.passwd, with which any laptop can log in to the instances")
	case password != "" && !strongEnough(password):
		err = errors.New(
			"ssh.passwd: ECS wants 8 to 30 characters, with three of upper case, lower case, digits and " + passwordSymbols + "; choose such a one, or give only ssh.pk",
		)
	default:
		return password, nil
	}
	return "", providers.LoginError{Err: err}
}

const passwordSymbols = "()`~!@#$%^&*-_+=|{}[]:;'<>,.?/"

func strongEnough(password string) bool {
	kinds := []string{"ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz", "0123456789", passwordSymbols}
	allAllowed := strings.Trim(password, strings.Join(kinds, "")) == ""
	used := slices.DeleteFunc(kinds, func(kind string) bool { return !strings.ContainsAny(password, kind) })
	return len(password) >= 8 && len(password) <= 30 && len(used) >= 3 && allAllowed
}

// Find also records the host keys that instances have printed.
func (p *Provider) Find(ctx context.Context, file *clusterfile.File) ([]providers.Machine, error) {
	v, err := p.account.Survey(ctx)
	if err != nil {
		return nil, err
	}
	return p.machines(ctx, file, v)
}

// Access is fixed for a cluster that has, or has had, an allowFrom.
func (p *Provider) Access(ctx context.Context) (providers.Access, error) { return p.listed.Access(ctx) }

// Admit adds a seed's address to the security group.
func (p *Provider) Admit(ctx context.Context, login func() (netip.Addr, error)) error {
	return p.listed.AdmitSeed(ctx, login)
}

// Preview lists what Ensure and Replace would make.
func (p *Provider) Preview(ctx context.Context, file *clusterfile.File) (lines []string, _ error) {
	if _, err := p.resolveLogin(file); err != nil {
		return nil, err
	}
	v, err := p.account.Survey(ctx)
	if err != nil {
		return nil, err
	}
	if err := v.CheckBase(ctx, file.Network, file.MostHosts()); err != nil {
		return nil, err
	}
	if missing := v.Lacks(); len(missing) > 0 {
		lines = append(lines, "make, in "+p.account.Cloud.Region+", "+strings.Join(missing, ", "))
	}
	rules, err := v.PreviewRules(ctx)
	if err != nil {
		return nil, err
	}
	lines = append(lines, rules...)
	census := takeCensus(file, v)
	for i, slots := range [][]plan.InstanceName{census.missing, census.successors} {
		for _, slot := range slots {
			shape := file.PoolOf(slot).Shape
			size, err := p.account.Smallest(ctx, shape)
			if err != nil {
				return nil, err
			}
			if len(shape.DataDisksGiB) > 0 {
				size += fmt.Sprintf(", with data disks of %v GiB", shape.DataDisksGiB)
			}
			lines = append(lines, "make "+slot.In(file.Name)+" as "+size+[]string{"", ", and with --prune delete the host that it replaces"}[i])
		}
	}
	return lines, nil
}

// Ensure waits until the instances run. Their first boot may still be under way.
func (p *Provider) Ensure(ctx context.Context, file *clusterfile.File) ([]providers.Machine, error) {
	return p.ensure(ctx, file, func(c census) []plan.InstanceName { return c.missing })
}

// LeaveOff implements providers.Starter.
func (p *Provider) LeaveOff(names []string) { p.leftOff = names }

// Replace makes the successor of one outdated host, which thereby becomes surplus.
func (p *Provider) Replace(ctx context.Context, file *clusterfile.File) ([]providers.Machine, error) {
	return p.ensure(ctx, file, func(c census) []plan.InstanceName {
		if len(c.surplus) > 0 {
			return nil
		}
		return c.successors[:min(1, len(c.successors))]
	})
}

func (p *Provider) ensure(ctx context.Context, file *clusterfile.File, due func(census) []plan.InstanceName) ([]providers.Machine, error) {
	password, err := p.resolveLogin(file)
	if err != nil {
		return nil, err
	}
	v, err := p.account.Survey(ctx)
	if err != nil {
		return nil, err
	}
	if err := v.CheckBase(ctx, file.Network, file.MostHosts()); err != nil {
		return nil, err
	}
	// Those that an earlier run ordered may yet vanish, so they are waited for before anything is counted.
	before := takeCensus(file, v)
	wanted := func(i cloud.Instance) bool { return !before.surplus[i.ID] && !slices.Contains(p.leftOff, i.Name) }
	if err := v.Start(ctx, wanted); err != nil {
		return nil, err
	}
	var orders []cloud.Order
	for _, slot := range due(takeCensus(file, v)) {
		shape := file.PoolOf(slot).Shape
		orders = append(orders, cloud.Order{InstanceName: slot, Shape: shape, DataRoot: file.DataRoot, Password: password})
		// A size that cannot be had is refused before anything is made.
		if _, err := v.Smallest(ctx, shape); err != nil {
			return nil, err
		}
	}
	if err := v.EnsureBase(ctx, file.Network); err != nil {
		return nil, err
	}
	if len(orders) > 0 {
		v.Note(fmt.Sprintf("making %d instance(s) in %s", len(orders), v.Cloud.Region))
	}
	if err := v.Make(ctx, orders); err != nil {
		return nil, fmt.Errorf("%w\nwhat was made stays, and is paid for: apply again to go on, or delete", err)
	}
	masters := v.RunningMasters()
	if v.Cloud.RAMRole != "" {
		if err := v.EnsureRole(ctx, masters); err != nil {
			return nil, err
		}
	}
	if err := v.EnsureEntrance(ctx, masters); err != nil {
		return nil, err
	}
	return p.machines(ctx, file, v)
}

// Prune first moves the public address off a host that is to go. It deletes only hosts that are named and surplus.
func (p *Provider) Prune(ctx context.Context, file *clusterfile.File, names []string) error {
	v, err := p.account.Survey(ctx)
	if err != nil {
		return err
	}
	surplus := takeCensus(file, v).surplus
	unwanted := func(i cloud.Instance) bool { return surplus[i.ID] && slices.Contains(names, i.Name) }
	staying := slices.DeleteFunc(v.RunningMasters(), unwanted)
	if len(staying) == 0 {
		return errors.New("no master that stays is running, so nothing is deleted")
	}
	if err := v.EnsureEntrance(ctx, staying); err != nil {
		return err
	}
	return v.Delete(ctx, unwanted)
}

// Describe gives the cluster's region, address and age.
func (p *Provider) Describe(ctx context.Context) (string, error) {
	v, err := p.account.Survey(ctx)
	if err != nil {
		return "", err
	}
	text := "in " + p.account.Cloud.Region
	if public, _ := v.Entrance(); public.IsValid() {
		text += ", at " + public.String()
	}
	var age time.Duration
	for _, i := range v.Instances {
		age = max(age, i.Age())
	}
	return text + ", made " + duration.HumanDuration(age) + " ago", v.CheckVPC()
}

// Destroy leaves a VPC that was given, and all else that it did not make. It also leaves the disks that were kept, and names them.
func (p *Provider) Destroy(ctx context.Context, _ *clusterfile.File) error {
	if err := p.account.Destroy(ctx); err != nil {
		return err
	}
	if kept, err := p.account.KeptDisks(ctx); err != nil {
		p.account.Note(fmt.Sprintf("warning: disks that were kept of dead workers may be left: %v", err))
	} else if len(kept) > 0 {
		p.account.Note("warning: " + cloud.DescribeKept(kept))
	}
	return os.RemoveAll(p.dir)
}

func (p *Provider) machines(ctx context.Context, file *clusterfile.File, v *cloud.Inventory) (machines []providers.Machine, _ error) {
	p.listed = v
	public, holder := v.Entrance()
	census := takeCensus(file, v)
	var entrance *providers.Machine
	for _, i := range v.Instances {
		m := providers.Machine{
			Host: file.MadeHost(i.InstanceName), Name: i.Name, Stopped: i.Status == "Stopped",
			KnownHosts: filepath.Join(p.dir, i.ID), Surplus: census.surplus[i.ID],
			Outdated: !census.surplus[i.ID] && !i.Has(file.PoolOf(i.InstanceName).Shape),
		}
		m.Address, m.Role, m.InternalAddress, m.SSH = i.IP().String(), i.Role, i.IP(), file.SSH
		m.SSH.User = p.account.Cloud.User
		if i.Age() < time.Hour {
			m.ReadyFile = cloud.ReadyFile
		}
		if i.ID == holder {
			m.Address, m.PublicIP, m.APIEndpoint = public.String(), public, net.JoinHostPort(public.String(), strconv.Itoa(plan.APIServerPort))
			entrance = new(m)
		}
		if err := p.recordHostKeys(ctx, i, m.KnownHosts, public); err != nil {
			return nil, err
		}
		machines = append(machines, m)
	}
	for i := range machines {
		if !machines[i].PublicIP.IsValid() {
			machines[i].Via = entrance
		}
	}
	return machines, nil
}

// recordHostKeys leaves an instance that has printed none to be trusted on first use.
func (p *Provider) recordHostKeys(ctx context.Context, i cloud.Instance, path string, public netip.Addr) error {
	if _, err := os.Stat(path); err == nil || !i.Running() {
		return nil
	}
	keys, _ := p.account.HostKeys(ctx, i) // not every type has a console
	var lines string
	for _, key := range keys {
		lines += knownhosts.Line([]string{i.IP().String(), public.String()}, key) + "\n"
	}
	if lines == "" || !public.IsValid() {
		return nil
	}
	return userfiles.WritePrivate(path, []byte(lines))
}
