package clusterfile

import (
	"regexp"
	"slices"

	"github.com/sealer-seed/sealer/plan"
)

// maxVolumesPathLength keeps the requests for volumes small, each of which repeats the path.
const maxVolumesPathLength = 200

func (r *reader) storage(v value, root plan.DataRoot) plan.Storage {
	local := r.fields(r.fields(v, "local").get("local"), "enabled", "path")
	dir := r.volumesPath(local.get("path"), root)
	if r.flag(local.get("enabled"), false) {
		storage := plan.Storage{Local: plan.LocalStorage{Enabled: true, Path: dir}}
		r.volumesDir = plan.Spec{DataRoot: root, Settings: plan.Settings{Storage: storage}}.VolumesPath()
		return storage
	}
	if !local.empty() && !local.get("enabled").given() {
		r.warn(local.value, "has no effect, since it is not enabled", "add enabled: true")
	}
	return plan.Storage{}
}

func (r *reader) volumesPath(v value, root plan.DataRoot) string {
	const remedy = "use a directory of its own, such as /data/volumes"
	dir := r.plainDir(v, "/data/volumes")
	if dir == "" {
		return ""
	}
	switch {
	case len(dir) > maxVolumesPathLength:
		r.fail(v, "is too long", remedy)
	case slices.ContainsFunc(installedTrees(root), holds(dir)):
		r.fail(v, "is in a directory that `delete` and --prune remove", remedy)
	case slices.Contains(sharedDirs, dir) || slices.ContainsFunc(reservedTrees, holds(dir)):
		r.fail(v, "is a system or temporary directory", remedy)
	default:
		return dir
	}
	return ""
}

// inVolume also finds a volume that was made under an earlier path, or before storage.local was turned off.
var inVolume = regexp.MustCompile(`/pvc-[0-9a-f-]{36}_`)

// meetsVolumes is true of a file that would overwrite a volume's data, make a lost volume's directory anew, or be in the way of new ones.
func (r *reader) meetsVolumes(file string) bool {
	return inVolume.MatchString(file) || (r.volumesDir != "" && (holds(file)(r.volumesDir) || holds(r.volumesDir)(file)))
}
