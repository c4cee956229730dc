package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kevinburke/ssh_config"

	"github.com/sealer-seed/sealer/internal/userfiles"
)

const maxIncludeDepth = 16

// hostConfig is what ~/.ssh/config says of one host.
type hostConfig struct {
	alias, home string
	// values holds the arguments of each line that applies, in order, by lower-case keyword.
	values map[string][][]string
}

func configFor(t Target) (*hostConfig, error) {
	c := &hostConfig{alias: t.Address, values: map[string][][]string{}}
	// With no home there is no configuration; whatever else needs a home will say so.
	// Nor is there one for a provider's host, which `Host *` must not send through a jump host.
	c.home, _ = os.UserHomeDir()
	if c.home == "" || t.KnownHosts != "" {
		return c, nil
	}
	return c, c.read(filepath.Join(c.home, ".ssh", "config"), 0)
}

// The parser rejects a whole file for most Match lines, and looks for included files in the
// account's home rather than $HOME. So both are renamed, and reach read as plain keywords.
var (
	matchLine   = regexp.MustCompile(`(?im)^[ \t]*match[ \t=]+`)
	includeLine = regexp.MustCompile(`(?im)^[ \t]*include[ \t=]+`)
	argument    = regexp.MustCompile(`"[^"]*"|\S+`)
)

func (c *hostConfig) read(path string, depth int) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	text = matchLine.ReplaceAll(text, []byte("Host *\nx-match "))
	text = includeLine.ReplaceAll(text, []byte("x-include "))
	file, err := ssh_config.DecodeBytes([]byte(strings.ReplaceAll(string(text), "\t", " ") + "\n"))
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	for _, block := range file.Hosts {
		if block.Matches(c.alias) {
			if err := c.apply(block, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *hostConfig) apply(block *ssh_config.Host, depth int) error {
	for _, node := range block.Nodes {
		line, ok := node.(*ssh_config.KV)
		if !ok {
			continue
		}
		keyword, args := strings.ToLower(line.Key), arguments(line)
		if len(args) == 0 {
			continue
		}
		switch keyword {
		case "x-match":
			if !c.matches(args) {
				return nil
			}
		case "x-include":
			if err := c.include(args, depth+1); err != nil {
				return err
			}
		case "proxycommand", "proxyjump":
			// These compete: whichever comes first applies.
			c.values["proxy"] = append(c.values["proxy"], []string{keyword, args[0]})
		default:
			c.values[keyword] = append(c.values[keyword], args)
		}
	}
	return nil
}

// arguments splits the line as written, since its Value has lost the quotes that group words.
func arguments(line *ssh_config.KV) []string {
	line.Comment = ""
	written := strings.TrimLeft(strings.TrimPrefix(strings.TrimSpace(line.String()), line.Key), " =")
	args := argument.FindAllString(written, -1)
	for i := range args {
		args[i] = strings.Trim(args[i], `"`)
	}
	return args
}

// matches evaluates a Match line. One with a criterion not listed here does not apply.
func (c *hostConfig) matches(criteria []string) bool {
	if len(criteria) == 1 {
		return strings.EqualFold(criteria[0], "all")
	}
	names := map[string]string{"host": c.hostName(), "originalhost": c.alias}
	for pair := range slices.Chunk(criteria, 2) {
		name, known := names[strings.ToLower(pair[0])]
		if !known || len(pair) < 2 || !matchesPatterns(pair[1], name) {
			return false
		}
	}
	return true
}

// matchesPatterns applies a comma-separated list with OpenSSH's *, ? and !.
func matchesPatterns(list, name string) bool {
	patterns, name := strings.Split(strings.ToLower(list), ","), strings.ToLower(name)
	if !strings.ContainsAny(list, "*?!") {
		return slices.Contains(patterns, name)
	}
	var host ssh_config.Host
	for _, text := range patterns {
		if pattern, err := ssh_config.NewPattern(text); err == nil {
			host.Patterns = append(host.Patterns, pattern)
		}
	}
	return host.Matches(name)
}

func (c *hostConfig) include(globs []string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("~/.ssh/config: Include %s nests over %d deep; remove the loop", globs[0], maxIncludeDepth)
	}
	for _, glob := range globs {
		glob, err := userfiles.Dir(filepath.Join(c.home, ".ssh")).Path(glob)
		if err != nil {
			return err
		}
		paths, err := filepath.Glob(glob)
		if err != nil {
			return fmt.Errorf("~/.ssh/config: Include %s: %w", glob, err)
		}
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				continue
			}
			if err := c.read(path, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *hostConfig) first(keyword string) string {
	if lines := c.values[keyword]; len(lines) > 0 {
		return lines[0][0]
	}
	return ""
}

func (c *hostConfig) hostName() string {
	return cmp.Or(strings.NewReplacer("%%", "%", "%h", c.alias).Replace(c.first("hostname")), c.alias)
}

// proxyJump is the comma-separated list of jump hosts, or empty.
func (c *hostConfig) proxyJump() (string, error) {
	lines := c.values["proxy"]
	if len(lines) == 0 || strings.EqualFold(lines[0][1], "none") {
		return "", nil
	}
	if lines[0][0] == "proxycommand" {
		return "", errors.New(
			"~/.ssh/config gives it a ProxyCommand, which is not supported; use ProxyJump there, or ssh.bastion in the Clusterfile",
		)
	}
	return lines[0][1], nil
}

func (c *hostConfig) knownHostsFiles(e *endpoint) ([]string, error) {
	if lines := c.values["userknownhostsfile"]; len(lines) > 0 {
		return c.paths(e, lines[0])
	}
	return c.paths(e, []string{"~/.ssh/known_hosts"})
}

// paths expands ~ and OpenSSH's tokens, and drops "none".
func (c *hostConfig) paths(e *endpoint, written []string) ([]string, error) {
	tokens := strings.NewReplacer("%%", "%", "%d", c.home, "%h", e.host, "%n", c.alias, "%p", strconv.Itoa(e.port), "%r", e.user)
	var paths []string
	for _, text := range written {
		if strings.EqualFold(text, "none") {
			continue
		}
		path, err := userfiles.Dir("").Path(tokens.Replace(text))
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}
