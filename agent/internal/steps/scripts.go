package steps

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/sealer-seed/sealer/agent/internal/host"
	"github.com/sealer-seed/sealer/agent/internal/journal"
	"github.com/sealer-seed/sealer/internal/record"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/packaging/image/rootfs"
	"github.com/sealer-seed/sealer/plan"
)

func init() {
	defineWith(plan.WriteRootfs, job.writeRootfs, long, "free some disk space; if a layer is missing, "+getLayers)
	defineWith(plan.StoreCleanScripts, job.storeCleanScripts, brief, seeAgentLog)
	const remedy = "it is tried again until it succeeds; correct the plugin, or take it out of the Clusterfile, and apply"
	for _, kind := range []plan.StepKind{plan.RunFirstScripts, plan.RunInitScripts, plan.RunNodeScripts, plan.RunLastScripts} {
		defineWith(kind, job.runScripts, scripted, remedy)
	}
}

// writeRootfs unpacks only when the image or the spec changes, and removes only the files
// that it put there: scripts may keep their own beside them.
func (j job) writeRootfs(ctx context.Context, input plan.RootfsInput) error {
	stamp := host.File{Path: filepath.Join(input.Dir, ".sealer-unpacked"), Mode: 0o600}
	// Hosts keep this digest, which is of the standard encoding.
	encoded, _ := json.Marshal(input) // strings always encode
	unpacked := string(image.DigestOf(fmt.Append(encoded, j.plan.Image.Rootfs)))
	if j.Host.Matches(stamp, image.DigestOf([]byte(unpacked))) {
		return nil
	}
	img, err := j.image()
	if err != nil {
		return err
	}
	layer, hasFiles := img.Rootfs(j.plan.Host.Facts.Arch)
	if hasFiles {
		if err := j.awaitLayers(ctx, layer.Blob); err != nil {
			return err
		}
	}
	if err := j.Host.Permit("unpack the image's files"); err != nil {
		return err
	}
	dir, err := rootfs.Open(j.Host.Path(input.Dir))
	if err != nil {
		return err
	}
	defer dir.Close()
	if hasFiles {
		err = j.Store.Stream(layer, func(files io.Reader) error { return dir.Replace(files, input.Files) })
	} else {
		err = dir.Replace(strings.NewReader(""), input.Files)
	}
	if err != nil {
		return err
	}
	return j.Host.Write(stamp, unpacked)
}

// runScripts does not ask for a permit, as a script is no repair: once it has succeeded, it never runs again.
func (j job) runScripts(ctx context.Context, input plan.ScriptsInput) error {
	core := j.plan.Image.Core
	for _, run := range input.Runs {
		entries := j.Host.Journal.Read()
		if run.Trigger == plan.AfterUpgrade {
			run.Key += " to " + core
		}
		if entries.Scripts[run.Key] || (run.Trigger == plan.BeforeInstall && entries.KubeletStarted) ||
			(run.Trigger == plan.AfterUpgrade && (entries.AppliedCore == "" || entries.AppliedCore == core)) {
			continue
		}
		if j.plan.Paused || j.Host.Exists(plan.PauseFile) {
			return j.Host.Permit("run the script " + run.Key)
		}
		if err := j.Host.Programs.Script(ctx, "the script "+run.Key, run.Text, input.Dir, input.Env); err != nil {
			return err
		}
		if err := j.Host.Journal.Write(func(e *journal.Entries) { e.Scripts[run.Key] = true }); err != nil {
			return err
		}
	}
	return nil
}

// storeCleanScripts leaves them for the uninstall, which has no plan.
func (j job) storeCleanScripts(_ context.Context, input plan.ScriptsInput) error {
	text, err := record.Marshal(input)
	if err != nil {
		return err
	}
	return j.Host.Write(host.File{Path: plan.CleanScripts, Mode: 0o600}, string(text))
}
