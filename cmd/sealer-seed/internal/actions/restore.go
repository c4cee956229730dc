package actions

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/backup"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/planner"
	"github.com/sealer-seed/sealer/transport/api"
)

// restoration is an archive that was read to its end. It is read again for each master, so its snapshot is never on this disk in the clear.
type restoration struct {
	backup.Cluster
	archive    archiveFile
	identities []age.Identity
	snapshot   api.Snapshot
}

type byteCount int64

func (n *byteCount) Write(p []byte) (int, error) {
	*n += byteCount(len(p))
	return len(p), nil
}

// Restore is Apply with etcd's data from an archive: it rolls the Clusterfile's cluster back or, on hosts
// that have none, builds it again. source is a file, or one that ListBackups gives. identityFile may be empty.
func Restore(ctx context.Context, f *fleet.Fleet, source, identityFile string, options ApplyOptions) (Outcome, error) {
	r, err := openRestoration(ctx, f, source, identityFile)
	if err != nil {
		return Outcome{}, err
	}
	defer r.archive.close()
	f.Notef("%s: a backup of %s, Kubernetes %s, from %s", r.archive.source, r.State.Spec.Name, r.Kubernetes, r.Taken.Format(time.RFC3339))
	warnOfGaps(f, r.Gaps)
	options.restore = r
	return Apply(ctx, f, options)
}

// VerifyBackup does all that Restore does before it turns to the hosts, and describes the archive.
func VerifyBackup(ctx context.Context, f *fleet.Fleet, source, identityFile string) (lines []string, _ error) {
	r, err := openRestoration(ctx, f, source, identityFile)
	if err != nil {
		return nil, err
	}
	defer r.archive.close()
	warnOfGaps(f, r.Gaps)
	spec := r.State.Spec
	return []string{
		r.archive.source + " is whole, and of the Clusterfile's cluster",
		fmt.Sprintf(
			"cluster:   %s (%s), generation %d, %d host(s)",
			spec.Name,
			r.State.Stamp.ClusterID,
			r.State.Stamp.Generation,
			len(spec.Hosts),
		),
		"taken:     " + r.Taken.Format(time.RFC3339),
		fmt.Sprintf("image:     %s, with Kubernetes %s on the masters", spec.Image.Reference, r.Kubernetes),
		fmt.Sprintf("etcd:      %.1f MiB", float64(r.snapshot.Size)/(1<<20)),
		"authority: " + plan.Fingerprint(r.State.KubernetesCA),
	}, nil
}

// openRestoration reads a whole archive. The caller closes that.
func openRestoration(ctx context.Context, f *fleet.Fleet, source, identityFile string) (*restoration, error) {
	identities, err := readIdentities(ctx, identityFile)
	if err != nil {
		return nil, err
	}
	r := &restoration{identities: identities}
	if r.archive, err = fetchArchive(ctx, f, source); err != nil {
		return nil, err
	}
	hash := sha256.New()
	var size byteCount
	if r.Cluster, err = r.read(io.MultiWriter(hash, &size)); errors.Is(err, backup.ErrEncrypted) {
		err = fmt.Errorf("%w; name the file of its age key with --identity", err)
	}
	if err == nil {
		err = r.belongsTo(f.File.Name, f.File.Network)
	}
	if err != nil {
		r.archive.close()
		return nil, badinput.Errorf("%s is refused, and nothing was changed: %w", r.archive.source, err)
	}
	r.snapshot = api.Snapshot{SHA256: fmt.Sprintf("%x", hash.Sum(nil)), Size: int64(size)}
	return r, nil
}

func readIdentities(ctx context.Context, identityFile string) (identities []age.Identity, _ error) {
	if identityFile == "" {
		return nil, nil
	}
	path, _ := filepath.Abs(identityFile) // reading it says what is wrong
	text, err := readText(ctx, "", path)
	if err == nil {
		identities, err = age.ParseIdentities(strings.NewReader(text))
	}
	if _, unread := errors.AsType[*os.PathError](err); unread {
		return nil, badinput.Wrap(err)
	} else if err != nil {
		return nil, badinput.Errorf("%s holds no identity as age-keygen writes it", identityFile)
	}
	return identities, nil
}

func (r *restoration) read(snapshot io.Writer) (c backup.Cluster, _ error) {
	err := r.archive.use(func(data io.Reader) (err error) {
		c, err = backup.Read(data, r.identities, snapshot)
		return err
	})
	return c, err
}

func (r *restoration) belongsTo(name string, network plan.Network) error {
	was := r.State.Spec
	if was.Name != name {
		return fmt.Errorf("it is of the cluster %s, and the Clusterfile's is %s", was.Name, name)
	}
	if !slices.Equal(was.Network.PodRanges(), network.PodRanges()) || !slices.Equal(was.Network.SvcRanges(), network.SvcRanges()) {
		return fmt.Errorf(
			"its Nodes and Services have podCIDR %s and svcCIDR %s; give the Clusterfile the same",
			was.Network.PodRanges(),
			was.Network.SvcRanges(),
		)
	}
	return nil
}

// fits refuses what only the hosts can tell.
func (r *restoration) fits(p proposal) error {
	if ca := p.committed.Status.CAFingerprint; ca != "" && ca != plan.Fingerprint(r.State.KubernetesCA) {
		return fmt.Errorf(
			"%s is of another cluster named %s, with other keys, and nothing was changed; to put that one in the place of this, run `sealer-seed delete` first",
			r.archive.source,
			r.State.Spec.Name,
		)
	}
	if slices.ContainsFunc(p.next.Hosts, func(h plan.Host) bool { return h.Removal != "" }) {
		return errors.New("the Clusterfile lacks hosts of the cluster, and a restore removes none; list them, or apply with --prune first")
	}
	if plan.MayFollowVersion(r.Kubernetes, p.next.Image.Kubernetes, 1) != nil {
		return fmt.Errorf("%s is of Kubernetes %s, which %s cannot take over; name an image of that version, such as %s, or of the next minor",
			r.archive.source, r.Kubernetes, p.next.Image.Kubernetes, r.State.AddonImage.Reference)
	}
	if err := planner.MayRestoreEtcd(r.State, r.Kubernetes, p.next); err != nil {
		return fmt.Errorf("%s: %w", r.archive.source, err)
	}
	return nil
}

func (r *restoration) question() string {
	return "roll the cluster " + r.State.Spec.Name + " back to " + r.Taken.Format(time.RFC3339) + ", setting aside every write since"
}

// deliver gives every master the snapshot to try, and completes the request that commits the restore.
func (r *restoration) deliver(ctx context.Context, masters fleet.Hosts, request *api.ApplyRequest) error {
	request.RestoreJson, request.KubernetesJson = api.Encode(r.State.RestoreFrom("sha256:"+r.snapshot.SHA256)), api.Encode(r.Keys)
	err := masters.Each(func(h *fleet.Host) error {
		data, w := io.Pipe()
		defer data.Close()
		go func() {
			_, err := r.read(w)
			w.CloseWithError(err)
		}()
		_, err := fleet.Call(ctx, h, api.CallStageRestore, r.snapshot, data)
		return err
	})
	if err != nil {
		return fmt.Errorf("%w\nthe restore has not begun, as every master must be able to finish it; fix that one, or remove it first", err)
	}
	return nil
}
