package actions

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/fleet"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/transport/api"
)

// GetGeneration renders the spec of a generation as a Clusterfile that brings it back, with the logins of the one at hand.
// For each file that has changed here since, it names a copy of the old one, which it writes only with writeFiles.
func GetGeneration(ctx context.Context, f *fleet.Fleet, generation uint64, writeFiles bool) ([]byte, error) {
	hosts, v, err := committedView(ctx, f)
	if err != nil {
		return nil, err
	}
	response, err := v.Gateway.Cluster.View(ctx, &api.ViewRequest{SpecGeneration: generation}, api.LargeView())
	if status.Code(err) == codes.NotFound {
		return nil, badinput.Errorf("--generation %d: %s", generation, status.Convert(err).Message())
	}
	if err != nil {
		return nil, v.Gateway.Failed("ask the leader", err)
	}
	spec, err := api.Decode[plan.Spec](response.GetSpecJson())
	if err != nil {
		return nil, err
	}

	old := oldFiles{dir: userfiles.Dir(f.Dir), folder: fmt.Sprint("generation-", generation)}
	old.redirect(ctx, &spec)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if writeFiles {
		err = old.write()
	} else if len(old.copies) > 0 {
		f.Notef("warning: generation %d had other content than is here for %s; add --write-files to have it written to %s/",
			generation, plan.NameSome(old.originals), old.folder)
	}
	if err != nil {
		return nil, err
	}
	logins := map[string]clusterfile.SSH{}
	if !f.MakesHosts() {
		for _, h := range hosts {
			logins[h.Name] = h.SSH
		}
	}
	text, err := clusterfile.RenderWithLogins(spec, f.File, logins)
	return fmt.Appendf(nil, "# Generation %d of %d, with today's SSH logins. Passwords and files are not shown.\n%s",
		generation, v.Status.Generation, text), err
}

// oldFiles gathers the contents that a past spec has, and that are no longer where it names them.
type oldFiles struct {
	dir    userfiles.Dir
	folder string
	// copies is by path, and originals names what each stands for.
	copies    map[string][]byte
	originals []string
}

// redirect has the spec name a copy wherever the original has changed or gone.
func (o *oldFiles) redirect(ctx context.Context, s *plan.Spec) {
	o.copies = map[string][]byte{}
	unchanged := func(source, text string, check func(string) (string, error)) bool {
		now, err := readText(ctx, o.dir, source)
		if err == nil {
			now, err = check(now)
		}
		return err == nil && now == text
	}
	for i, m := range s.Manifests {
		if m.Source != "" && !unchanged(m.Source, m.Text, checkManifest) {
			s.Manifests[i].Source = o.add(m.Source, []byte(m.Text))
		}
	}
	for _, c := range s.Charts {
		for i, source := range c.ValuesFiles {
			if !unchanged(source, c.Values[i], checkValues) {
				c.ValuesFiles[i] = o.add(source, []byte(c.Values[i]))
			}
		}
	}
	for i, r := range s.Registries {
		if r.CAFile != "" && !unchanged(r.CAFile, r.CA, onlyCertificates) {
			s.Registries[i].CAFile = o.add(r.CAFile, []byte(r.CA))
		}
	}
	if s3 := &s.Backup.S3; s3.CAFile != "" && !unchanged(s3.CAFile, s3.CA, onlyCertificates) {
		s3.CAFile = o.add(s3.CAFile, []byte(s3.CA))
	}
	o.redirectFiles(s.Files)
	for _, pool := range s.Pools {
		o.redirectFiles(pool.Files)
	}
}

func (o *oldFiles) redirectFiles(files []plan.File) {
	for i, file := range files {
		if file.FromFile != "" {
			now, err := o.dir.Bytes(file.FromFile, plan.MaxFileBytes)
			if err == nil && bytes.Equal(now, file.Content) {
				continue
			}
		}
		files[i].FromFile = o.add(file.Path, file.Content)
	}
}

var unfitForNames = regexp.MustCompile(`[^\w.-]`)

// add gives the path of the copy. Its number keeps apart the files of one name.
func (o *oldFiles) add(source string, content []byte) string {
	original := plan.Manifest{Source: source}.Origin() // a URL may hold a secret
	base := unfitForNames.ReplaceAllString(path.Base(strings.ReplaceAll(original, `\`, "/")), "_")
	name := fmt.Sprintf("%s/%d-%s", o.folder, len(o.copies)+1, base)
	o.copies[name], o.originals = content, append(o.originals, original)
	return name
}

// write replaces no file that has other content.
func (o *oldFiles) write() (failures error) {
	for name, content := range o.copies {
		resolved, _ := o.dir.Path(name) // only a ~ can fail
		there, err := o.dir.Bytes(name, plan.MaxFileBytes)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = userfiles.WritePrivate(resolved, content)
		case err == nil && !bytes.Equal(there, content):
			err = badinput.Errorf("%s exists with other content, and is left as it is; move %s away", resolved, o.folder)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}
