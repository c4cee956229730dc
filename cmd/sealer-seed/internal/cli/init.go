package cli

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/plan/clusterfile"
)

//go:embed starters
var starters embed.FS

// schemaName is where the starters tell editors to look.
const schemaName = "clusterfile.schema.json"

func (a *app) initCommand() *cobra.Command {
	var path, provider, name string
	cmd := a.command("init", "Write a commented Clusterfile, and its schema for editors", func(context.Context) error {
		if path == stdinPath {
			return badinput.Errorf("-f takes the path of the file to write")
		}
		text, err := starter(strings.ToUpper(provider), name)
		if err != nil {
			return err
		}
		schema, _ := json.MarshalIndent(clusterfile.Schema(), "", "  ") // maps, lists and texts always encode
		file, err := createNew(path)
		if err != nil {
			return err
		}
		_, err = file.WriteString(text)
		if err := errors.Join(err, file.Close(), os.WriteFile(filepath.Join(filepath.Dir(path), schemaName), schema, 0o644)); err != nil {
			return err
		}
		next := "sealer-seed apply"
		if path != "Clusterfile" {
			next += " -f " + path
		}
		return a.printf("wrote %s; edit it, then run `%s`", path, next)
	})
	cmd.Flags().StringVarP(&path, "file", "f", "Clusterfile", "the file to write; it must not exist")
	cmd.Flags().StringVar(&provider, "provider", providerNames[0], "one of "+strings.Join(providerNames, ", "))
	cmd.Flags().StringVar(&name, "name", "my-cluster", "the cluster's name")
	completeFlag(cmd, "provider", providerNames...)
	return cmd
}

func starter(provider, name string) (string, error) {
	if !slices.Contains(providerNames, provider) {
		return "", errNoSuchProvider
	}
	var text string
	for _, part := range []string{"head", strings.ToLower(provider), "tail"} {
		data, _ := starters.ReadFile("starters/" + part + ".yaml") // every provider has one
		text += string(data)
	}
	text = strings.Replace(text, "CLUSTER_NAME", strconv.Quote(name), 1)
	_, err := clusterfile.Parse("--name", []byte(text))
	return text, badinput.Wrap(err)
}

// createNew makes a file that only its owner may read, and never replaces one.
func createNew(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, badinput.Errorf("%s exists, and is left as it is; name another file", path)
	}
	return file, badinput.Wrap(err)
}

func (a *app) schemaCommand() *cobra.Command {
	return a.command("schema", "Print the Clusterfile's JSON Schema", func(context.Context) error { return a.printJSON(clusterfile.Schema()) })
}
