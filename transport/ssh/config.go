package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kevinburke/ssh_config"

	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan/lists"
)

const (
	maxIncludeDepth = 16
	maxConfigSize   = 64 << 20
)

// machineKeywords are also taken from the machine's ssh_config, where a site says how host keys are to be checked.
var machineKeywords = []string{"stricthostkeychecking", "globalknownhostsfile", "revokedhostkeys"}

// hostConfig is what ssh's configuration says of one host.
type hostConfig struct {
	alias, home string
	local       localMachine
	// givenUser wins over the configuration, which wins over defaultUser.
	givenUser, defaultUser string
	// dir is where a relative Include starts.
	dir string
	// values holds the arguments of each line that applies, in order, by lower-case keyword.
	values map[string][][]string
}

func (d *Dialer) configFor(t Target) (*hostConfig, error) {
	c := &hostConfig{alias: t.Address, local: d.local, givenUser: t.SSH.User, defaultUser: "root", values: map[string][][]string{}}
	if t.fromProxyJump {
		c.defaultUser = d.local.user
	}
	// With no home there is no configuration; whatever else needs a home will say so.
	// Nor is there one for a provider's host, which `Host *` must not send through a jump host.
	c.home, _ = os.UserHomeDir()
	if c.home == "" || t.KnownHosts != "" {
		return c, nil
	}
	c.dir = filepath.Join(c.home, ".ssh")
	if err := c.read(filepath.Join(c.dir, "config"), 0); err != nil {
		return nil, err
	}
	machine := *c
	machine.dir, machine.values = d.local.sshDir, maps.Clone(c.values)
	// As ssh does, this goes on without a file that the user may not read.
	if err := machine.read(filepath.Join(machine.dir, "ssh_config"), 0); err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	for _, keyword := range machineKeywords {
		c.values[keyword] = machine.values[keyword]
	}
	return c, nil
}

func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return userfiles.Text(file, maxConfigSize)
}

// The parser rejects a whole file for most Match lines, and looks for included files in the
// account's home rather than $HOME. So both are renamed, and reach read as plain keywords.
var (
	matchLine   = regexp.MustCompile(`(?im)^[ \t]*match[ \t=]+`)
	includeLine = regexp.MustCompile(`(?im)^[ \t]*include[ \t=]+`)
	argument    = regexp.MustCompile(`"[^"]*"|\S+`)
	pathToken   = regexp.MustCompile(`%.|\$\{\w+\}`)
)

func (c *hostConfig) read(path string, depth int) error {
	text, err := readText(path)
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
	return lists.Map(argument.FindAllString(written, -1), func(arg string) string { return strings.Trim(arg, `"`) })
}

// matches evaluates a Match line. One with a criterion not listed here does not apply.
func (c *hostConfig) matches(criteria []string) bool {
	if len(criteria) == 1 {
		return strings.EqualFold(criteria[0], "all")
	}
	names := map[string]string{
		"host": strings.ToLower(c.hostName()), "originalhost": strings.ToLower(c.alias), "user": c.user(), "localuser": c.local.user,
	}
	for pair := range slices.Chunk(criteria, 2) {
		criterion, negated := strings.CutPrefix(strings.ToLower(pair[0]), "!")
		name, known := names[criterion]
		if !known || len(pair) < 2 {
			return false
		}
		list := pair[1]
		if strings.HasSuffix(criterion, "host") {
			list = strings.ToLower(list)
		}
		if matchesPatterns(list, name) == negated {
			return false
		}
	}
	return true
}

// matchesPatterns applies a comma-separated list with OpenSSH's *, ? and !.
func matchesPatterns(list, name string) bool {
	patterns := strings.Split(list, ",")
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
		glob, err := userfiles.Dir(c.dir).Path(glob)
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

func (c *hostConfig) isOn(keyword string) bool {
	return slices.Contains([]string{"yes", "true"}, strings.ToLower(c.first(keyword)))
}

func (c *hostConfig) user() string { return cmp.Or(c.givenUser, c.first("user"), c.defaultUser) }

// connectTimeout is zero if none is set.
func (c *hostConfig) connectTimeout() (time.Duration, error) {
	text := strings.ToLower(c.first("connecttimeout"))
	if text == "" || text == "none" {
		return 0, nil
	}
	if unit := text[len(text)-1]; unit >= '0' && unit <= '9' {
		text += "s"
	}
	limit, err := time.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("~/.ssh/config: ConnectTimeout %s is not a time such as 30 or 2m", c.first("connecttimeout"))
	}
	return limit, nil
}

// agentSocket is empty for the platform's default. It reports false if no ssh-agent is to be asked.
func (c *hostConfig) agentSocket(e *endpoint) (socket string, use bool, _ error) {
	written := c.first("identityagent")
	switch {
	case written == "" || written == "SSH_AUTH_SOCK":
		return os.Getenv("SSH_AUTH_SOCK"), true, nil
	case strings.HasPrefix(written, "$") && !strings.HasPrefix(written, "${"):
		return os.Getenv(written[1:]), true, nil
	}
	paths, err := c.paths(e, []string{written})
	return cmp.Or(paths...), len(paths) > 0, err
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

// pathsOf gives those of the keyword's first line, or else the defaults.
func (c *hostConfig) pathsOf(e *endpoint, keyword string, defaults ...string) ([]string, error) {
	if lines := c.values[keyword]; len(lines) > 0 {
		return c.paths(e, lines[0])
	}
	return c.paths(e, defaults)
}

// paths expands ~, ${VARIABLE} and OpenSSH's tokens, and drops "none".
func (c *hostConfig) paths(e *endpoint, written []string) ([]string, error) {
	machine, _ := os.Hostname()
	shortName, _, _ := strings.Cut(machine, ".")
	tokens := map[string]string{
		"%%": "%", "%d": c.home, "%h": e.host, "%i": strconv.Itoa(os.Getuid()), "%k": cmp.Or(c.first("hostkeyalias"), c.alias),
		"%L": shortName, "%l": machine, "%n": c.alias, "%p": strconv.Itoa(e.port), "%r": e.user, "%u": c.local.user,
	}
	var paths []string
	for _, text := range written {
		if strings.EqualFold(text, "none") {
			continue
		}
		var unknown error
		expanded := pathToken.ReplaceAllStringFunc(text, func(token string) string {
			value, known := tokens[token]
			if token[0] == '$' {
				value, known = os.LookupEnv(strings.Trim(token, "${}"))
			}
			if !known {
				unknown = fmt.Errorf("~/.ssh/config: %s, in %s, is not set or not supported; write the path without it", token, text)
			}
			return value
		})
		path, err := userfiles.Dir("").Path(expanded)
		if err := cmp.Or(unknown, err); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}
