package plan

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/google/shlex"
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

type commandFlag struct{ name, value string }

// splitFlags takes every flag but the switches to have a value.
func splitFlags(words []string, switches []string) (flags []commandFlag, arguments []string) {
	for i := 0; i < len(words); i++ {
		name, value, joined := strings.Cut(words[i], "=")
		if !strings.HasPrefix(name, "-") {
			arguments = append(arguments, words[i])
			continue
		}
		if !joined && !slices.Contains(switches, name) && i+1 < len(words) {
			i++
			value = words[i]
		}
		flags = append(flags, commandFlag{name, value})
	}
	return flags, arguments
}

var kubectlSwitches = []string{
	"-R",
	"--recursive",
	"--server-side",
	"--force-conflicts",
	"--force",
	"--overwrite",
	"--record",
	"--validate",
	"--wait",
}

func kubectlTarget(words []string) (t Target, plain bool) {
	flags, arguments := splitFlags(words, kubectlSwitches)
	for _, f := range flags {
		switch {
		case f.name == "-f" || f.name == "--filename":
			t.Files = append(t.Files, strings.Split(f.value, ",")...)
		case f.name == "-n" || f.name == "--namespace":
			t.Namespace = f.value
		case f.name == "-R" || f.name == "--recursive":
			t.Recursive = f.value != "false"
		case !slices.Contains(kubectlSwitches, f.name):
			return t, false
		}
	}
	remote := slices.ContainsFunc(t.Files, func(file string) bool { return file == "-" || strings.Contains(file, "://") })
	return t, len(arguments) == 0 && len(t.Files) > 0 && !remote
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
	helmOptions = []string{
		"-f",
		"--values",
		"--set",
		"--set-file",
		"--set-json",
		"--set-literal",
		"--set-string",
		"--description",
		"--history-max",
		"--timeout",
		"--version",
	}
)

func helmTarget(words []string) (t Target, plain bool) {
	flags, arguments := splitFlags(words, helmSwitches)
	for _, f := range flags {
		if f.name == "-n" || f.name == "--namespace" {
			t.Namespace = f.value
		} else if !slices.Contains(helmSwitches, f.name) && !slices.Contains(helmOptions, f.name) {
			return t, false
		}
	}
	if len(arguments) != 2 {
		return t, false
	}
	t.Release = arguments[0]
	return t, true
}
