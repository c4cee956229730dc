package actions

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

// maxVariableBytes is half of what Linux lets one variable of a script hold.
const maxVariableBytes = 64 << 10

// readVariables adds the secrets to the file's variables and its hosts', in copies of the lists. It reads each source once,
// since one may be a pipe. The provider must be asked for the hosts afterwards.
func readVariables(file *clusterfile.File, dir userfiles.Dir) error {
	var mistakes []error
	known := map[plan.EnvSource]string{}
	withSecrets := func(env map[string]string, sources plan.EnvSources) map[string]string {
		if len(sources) == 0 {
			return env
		}
		all := map[string]string{}
		maps.Copy(all, env)
		for _, name := range slices.Sorted(maps.Keys(sources)) {
			text, read := known[sources[name]]
			if !read {
				var err error
				if text, err = readVariable(dir, sources[name]); err != nil {
					mistakes = append(mistakes, fmt.Errorf("%s in env: %w", name, err))
				}
			}
			all[name], known[sources[name]] = text, text
		}
		return all
	}
	file.Env = withSecrets(file.Env, file.EnvFrom)
	file.Hosts, file.Overrides = slices.Clone(file.Hosts), maps.Clone(file.Overrides)
	for i, h := range file.Hosts {
		file.Hosts[i].Env = withSecrets(h.Env, h.EnvFrom)
	}
	for name, h := range file.Overrides {
		h.Env = withSecrets(h.Env, h.EnvFrom)
		file.Overrides[name] = h
	}
	return badinput.Wrap(errors.Join(mistakes...))
}

func readVariable(dir userfiles.Dir, source plan.EnvSource) (string, error) {
	text, err := dir.Reveal(userfiles.Secret{FromEnv: source.FromEnv, FromFile: source.FromFile})
	if len(text) > maxVariableBytes || !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return "", fmt.Errorf("its value is not text of at most %d bytes; deliver it with spec.files", maxVariableBytes)
	}
	return text, err
}
