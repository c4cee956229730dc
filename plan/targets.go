package plan

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/google/shlex"
	"github.com/spf13/pflag"

	"github.com/sealer-seed/sealer/plan/lists"
)

// Target is one `kubectl apply` or `helm upgrade` of a command.
type Target struct {
	// Text is its part of the command.
	Text      string
	Namespace string
	// Release is Helm's. Without it, Files has kubectl's files and directories.
	Release   string
	Files     []string
	Recursive bool
}

var (
	commandSeparator = regexp.MustCompile(`&&|;`)
	shellVariable    = regexp.MustCompile(`\$(\{[^}]*\}|\w*)`)
)

// Targets says what a command applies. That is known only of plain calls of kubectl and helm, as a Kubefile's APP makes them.
func (c Command) Targets() (targets []Target, known bool) {
	if !repeatable.MatchString(c.Text) || strings.ContainsAny(c.Text, "#<>") {
		return nil, false
	}
	known = true
	expand := func(word string) string {
		return shellVariable.ReplaceAllStringFunc(word, func(variable string) string {
			value, set := c.Env[strings.Trim(variable, "${}")]
			known = known && set
			return value
		})
	}
	for _, text := range commandSeparator.Split(c.Text, -1) {
		words, err := shlex.Split(text)
		if err != nil || len(words) == 1 {
			return nil, false
		}
		if len(words) == 0 || words[1] == "wait" {
			continue
		}
		target, plain := kubectlTarget(words[2:])
		if words[0] == "helm" {
			target, plain = helmTarget(words[2:])
			target.Namespace = cmp.Or(target.Namespace, c.Env["HELM_NAMESPACE"])
		}
		target.Text, target.Namespace, target.Release = text, cmp.Or(expand(target.Namespace), "default"), expand(target.Release)
		for i := range target.Files {
			target.Files[i] = expand(target.Files[i])
		}
		targets, known = append(targets, target), known && plain
	}
	return targets, known
}

// parseFlags reports whether the words have only flags that are known: those of the set, the namespace, and switches,
// which have no bearing on what is applied. It refuses "--" too, since the leader adds flags at the end.
func (t *Target) parseFlags(flags *pflag.FlagSet, words, switches []string) bool {
	flags.SetOutput(io.Discard)
	flags.StringVarP(&t.Namespace, "namespace", "n", "", "")
	rest := lists.Filter(words, func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return !slices.Contains(switches, name)
	})
	return flags.Parse(rest) == nil && flags.ArgsLenAtDash() < 0
}

var kubectlSwitches = []string{"--server-side", "--force-conflicts", "--force", "--overwrite", "--record", "--validate", "--wait"}

func kubectlTarget(words []string) (t Target, plain bool) {
	flags := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	flags.StringSliceVarP(&t.Files, "filename", "f", nil, "")
	flags.BoolVarP(&t.Recursive, "recursive", "R", false, "")
	known := t.parseFlags(flags, words, kubectlSwitches)
	remote := slices.ContainsFunc(t.Files, func(file string) bool { return file == "-" || strings.Contains(file, "://") })
	return t, known && flags.NArg() == 0 && len(t.Files) > 0 && !remote
}

var (
	helmSwitches = []string{
		"-i",
		"--install",
		"--atomic",
		"--cleanup-on-fail",
		"--create-namespace",
		"--debug",
		"--disable-openapi-validation",
		"--force",
		"--no-hooks",
		"--reset-values",
		"--reuse-values",
		"--reset-then-reuse-values",
		"--skip-crds",
		"--take-ownership",
		"--wait",
		"--wait-for-jobs",
	}
	helmOptions = []string{"set", "set-file", "set-json", "set-literal", "set-string", "description", "history-max", "timeout", "version"}
)

func helmTarget(words []string) (t Target, plain bool) {
	flags := pflag.NewFlagSet("helm", pflag.ContinueOnError)
	flags.StringP("values", "f", "", "")
	for _, name := range helmOptions {
		flags.String(name, "", "")
	}
	plain = t.parseFlags(flags, words, helmSwitches) && flags.NArg() == 2
	t.Release = flags.Arg(0)
	return t, plain
}
