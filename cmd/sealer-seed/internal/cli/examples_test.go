package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var shellPart = regexp.MustCompile(` +[<>&#|].*`)

// parses checks a line's command, flags and arguments, and runs nothing.
func parses(line string) error {
	cmd, args, err := commands().Find(strings.Fields(shellPart.ReplaceAllString(line, ""))[1:])
	if err == nil {
		err = cmd.ParseFlags(args)
	}
	if err != nil {
		return err
	}
	return cmp.Or(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags())
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	for _, cmd := range commands().Commands() {
		if !strings.Contains(cmd.Example, "sealer-seed "+cmd.Name()) {
			t.Errorf("%s has no example", cmd.Name())
		}
		for line := range strings.Lines(cmd.Example) {
			if err := parses(line); err != nil {
				t.Errorf("%s: %v", line, err)
			}
		}
	}
}

func TestTheManualsCommandsParse(t *testing.T) {
	pages, _ := filepath.Glob("../../../../docs/*.md")
	found := 0
	for _, path := range append(pages, "../../../../README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range regexp.MustCompile(`(?m)^sealer-seed .*`).FindAllString(strings.ReplaceAll(string(text), "\\\n", ""), -1) {
			found++
			if parses(line) != nil {
				t.Errorf("%s: %s: %v", path, line, parses(line))
			}
		}
	}
	if found == 0 {
		t.Error("the manual has no commands")
	}
}
