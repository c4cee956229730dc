package cli

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

var update = flag.Bool("update", false, "write the generated references")

const generated = "<!-- Written by `make generate`. -->\n"

func commands() *cobra.Command { return (&app{stdout: io.Discard, stderr: io.Discard}).rootCommand() }

func TestTheReferencesAreCurrent(t *testing.T) {
	for path, want := range map[string]string{"commands.md": commandReference(), "clusterfile.md": fieldReference(t)} {
		path = "../../../../docs/reference/" + path
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("%s is out of date; run `make generate`", path)
		}
	}
}

var cell = strings.NewReplacer("|", `\|`, "*", `\*`, "<", "&lt;").Replace

func commandReference() string {
	var text strings.Builder
	text.WriteString(generated + "# Command reference\n\n[Commands](../commands.md) has the exit codes and the JSON.\n")
	var all []*cobra.Command
	for _, cmd := range commands().Commands() {
		all = append(all, cmd)
		if cmd.Name() != "completion" {
			all = append(all, cmd.Commands()...)
		}
	}
	for _, cmd := range all {
		fmt.Fprintf(
			&text,
			"\n## `%s`\n\n%s.\n\n```sh\n%s\n```\n",
			strings.TrimPrefix(cmd.Parent().CommandPath()+" "+cmd.Use, "sealer-seed "),
			cmd.Short,
			strings.ReplaceAll(cmd.Example, "  sealer-seed", "sealer-seed"),
		)
		if cmd.HasAvailableFlags() {
			text.WriteString("\n| Flag | Default | Meaning |\n|---|---|---|\n")
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			name, fallback := "`--"+f.Name+"`", ""
			if f.Shorthand != "" {
				name += ", `-" + f.Shorthand + "`"
			}
			if !slices.Contains([]string{"", "false", "[]", "0", "0s"}, f.DefValue) {
				fallback = "`" + f.DefValue + "`"
			}
			fmt.Fprintf(&text, "| %s | %s | %s |\n", name, fallback, cell(f.Usage))
		})
	}
	return text.String()
}

type schema struct {
	Description      string
	Type             json.RawMessage
	Enum             []string
	Default          json.RawMessage
	Minimum, Maximum json.Number
	MaxProperties    int
	Properties       map[string]*schema
	Items, Then      *schema
}

func (s *schema) holds() string {
	is := func(kind string) bool { return strings.Contains(string(s.Type), kind) }
	switch {
	case is("array"):
		return "list"
	case s.Enum != nil:
		return "`" + strings.Join(slices.DeleteFunc(s.Enum, func(choice string) bool { return choice == "" }), "`, `") + "`"
	case s.Maximum != "":
		return fmt.Sprintf("%s to %s", s.Minimum, s.Maximum)
	case s.MaxProperties == 1:
		return "secret"
	case s.Properties != nil:
		return "fields"
	case is("object"):
		return "mapping"
	case is("string"):
		return "text"
	}
	return "boolean"
}

// fieldTables writes rows for fields. A group of fields that has been listed once is only referred to.
type fieldTables struct {
	strings.Builder
	listedAt map[string]string
}

func (w *fieldTables) rows(path string, s *schema) {
	inner, suffix := s, "."
	if s.Items != nil {
		inner, suffix = s.Items, "[]."
	}
	shape, _ := json.Marshal(inner.Properties)
	earlier, meaning := w.listedAt[string(shape)], cell(s.Description)
	if earlier != "" {
		meaning += " Its fields are those of `" + earlier + "`."
	}
	fallback := strings.Trim(string(s.Default), `"`)
	if fallback != "" {
		fallback = "`" + fallback + "`"
	}
	fmt.Fprintf(w, "| `%s` | %s | %s | %s |\n", path, s.holds(), fallback, meaning)
	if earlier != "" || inner.Properties == nil || s.MaxProperties == 1 {
		return
	}
	w.listedAt[string(shape)] = path
	for _, name := range slices.Sorted(maps.Keys(inner.Properties)) {
		w.rows(path+suffix+name, inner.Properties[name])
	}
}

func fieldReference(t *testing.T) string {
	var root schema
	data, err := json.Marshal(clusterfile.Schema())
	if err = cmp.Or(err, json.Unmarshal(data, &root)); err != nil {
		t.Fatal(err)
	}
	w := &fieldTables{listedAt: map[string]string{}}
	w.WriteString(
		generated + "# Clusterfile reference\n\nThe fields of `spec`. [Clusterfile](../clusterfile.md) has the forms, the rules and the limits.\n",
	)
	w.WriteString("\n| Field | Holds | Default | Meaning |\n|---|---|---|---|\n")
	fields := root.Then.Properties["spec"].Properties
	first := []string{"image", "provider", "masters", "nodes", "ssh", "network"}
	for _, name := range append(first, slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(name string) bool { return slices.Contains(first, name) })...) {
		w.rows(name, fields[name])
	}
	return w.String()
}
