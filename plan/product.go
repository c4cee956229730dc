package plan

import (
	"path"
	"regexp"
	"strings"

	"github.com/sealer-seed/sealer/plan/internal/values"
)

// SeaHub is the registry under which sealer's files name the container images of a cluster image.
const SeaHub = "sea.hub:5000"

// Product is what a Kubefile, or an image of sealer's, says beside its files.
type Product struct {
	// Env holds the defaults of variables.
	Env map[string]string `json:"env,omitempty"`
	// Inherited are the commands of the images below, which a Clusterfile cannot replace.
	Inherited []string `json:"inherited,omitempty"`
	Commands  []string `json:"commands,omitempty"`
	// Apps is by name. Launch names those that run unless the Clusterfile chooses.
	Apps   map[string]App    `json:"apps,omitempty"`
	Launch []string          `json:"launch,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// WorkDirs gives, by app, the directory among the image's files in which its own commands run. The first
	// release wrote none: its apps run in AppDir, and so do the commands that a Clusterfile gives them.
	WorkDirs map[string]string `json:"workDirs,omitempty"`
	// Network means that the commands install a pod network.
	Network bool `json:"network,omitempty"`
}

// App is a set of commands, for the files in AppDir.
type App struct {
	Commands []string          `json:"commands,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
}

// AppDir is where an app's files are among the image's.
func AppDir(name string) string { return path.Join("application/apps", name) }

// Launch is what a Clusterfile says of the image's commands. With Commands or Apps, it replaces the image's own choice.
type Launch struct {
	Commands []string `json:"commands,omitempty"`
	Apps     []string `json:"apps,omitempty"`
	// Args are variables for commands alone.
	Args map[string]string `json:"args,omitempty"`
	// Overrides is by app.
	Overrides map[string]App `json:"overrides,omitempty"`
	// Check waits, after the commands, for all pods of kube-system.
	Check bool `json:"check,omitempty"`
}

// Config writes, or merges into, one of the image's files.
type Config struct {
	Path  string `json:"path"`
	Data  string `json:"data"`
	Merge bool   `json:"merge,omitempty"`
	// Process holds sealer's steps: value, toJson, toBase64 and toSecret.
	Process []string `json:"process,omitempty"`
}

// Rendered is what the seed has made of the image's templates and plugins, the variables and the Configs.
type Rendered struct {
	// Input is RenderInput, so that a laptop without the image can tell that nothing has changed.
	Input string `json:"input,omitempty"`
	// Files is by path among the image's.
	Files   map[string]string `json:"files,omitempty"`
	Scripts []Script          `json:"scripts,omitempty"`
}

// RenderInput is a digest of all that Rendered is made from. It is empty when there is nothing to render.
func (s Spec) RenderInput() string {
	if s.Image.Rootfs == "" && len(s.Configs) == 0 {
		return ""
	}
	return values.DigestOf(s.Image.Rootfs, s.Variables(), s.Configs, s.Image.Product.Apps, s.Launch.Overrides)
}

// RootfsDir is where every host has the image's files, as it had with sealer.
func RootfsDir(cluster string) string { return path.Join(AgentDir, "data", cluster, "rootfs") }

// Variables are those of templates, scripts and commands: sealer's own, then the image's, then the Clusterfile's.
func (s Spec) Variables() map[string]string {
	domain, port, _ := strings.Cut(SeaHub, ":")
	return values.Merged(
		map[string]string{"RegistryDomain": domain, "RegistryPort": port, "RegistryURL": SeaHub},
		s.Image.Product.Env,
		s.Env,
		map[string]string{
			"ContainerRuntime": "containerd", "PodCIDR": s.Network.PodRanges().String(), "SvcCIDR": s.Network.SvcRanges().String(),
			"KubeSvcIP": s.Network.SvcCIDR.Addr().Next().String(), "DNSSvcIP": s.Network.DNSAddress().String(),
		},
	)
}

// AppVariables adds those of one app.
func (s Spec) AppVariables(app string) map[string]string {
	return values.Merged(s.Variables(), s.Image.Product.Apps[app].Env, s.Env, s.Launch.Overrides[app].Env)
}

// Command is a line of shell that the leader runs.
type Command struct {
	// Name tells it from any other, and shows none of its arguments.
	Name, Text, Dir string
	Env             map[string]string
}

// Repeatable reports whether the command does no harm when it runs again.
func (c Command) Repeatable() bool { return repeatable.MatchString(c.Text) }

const clusterCheck = "kubectl wait --namespace kube-system --for condition=Ready --timeout 10m --field-selector status.phase!=Succeeded,status.phase!=Failed pod --all"

var (
	repeatable   = regexp.MustCompile(`^(\s*(kubectl (apply|wait)|helm upgrade) [^;&|(\x60\n]*(&&|;|$))+$`)
	commandStart = regexp.MustCompile(`^((kubectl|helm) [a-z]+\b|[\w./-]*)`)
)

func (s Spec) launchedApps() []string {
	switch {
	case len(s.Launch.Commands) > 0:
		return nil
	case len(s.Launch.Apps) > 0:
		return s.Launch.Apps
	}
	return s.Image.Product.Launch
}

// LaunchesNetwork reports whether the image's own choice of commands runs, and installs a pod network.
func (s Spec) LaunchesNetwork() bool {
	p := s.Image.Product
	return p.Network && len(s.Launch.Commands)+len(s.Launch.Apps) == 0 && len(p.Inherited)+len(p.Commands)+len(p.Launch) > 0
}

// Commands lists what is to be launched, in order.
func (s Spec) Commands() (all []Command) {
	product, seen := s.Image.Product, map[string]int{}
	add := func(app, dir string, texts ...string) {
		for _, text := range texts {
			c := Command{
				Name: "command " + commandStart.FindString(text),
				Text: text,
				Dir:  path.Join(RootfsDir(s.Name), dir),
				Env:  values.Merged(s.AppVariables(app), s.Launch.Args),
			}
			if app != "" {
				c.Name = "app " + app
			}
			// The first release named an app's files from AppDir. A script that it ran must not run again when its image is rebuilt.
			if dir == "." && len(s.Launch.Overrides[app].Commands) == 0 {
				text = strings.ReplaceAll(text, AppDir(app)+"/", "./")
			}
			seen[app+text]++
			c.Name += " (" + values.DigestOf(text, seen[app+text])[:6] + ")"
			all = append(all, c)
		}
	}
	add("", "", product.Inherited...)
	add("", "", s.Launch.Commands...)
	if len(s.Launch.Commands)+len(s.Launch.Apps) == 0 {
		add("", "", product.Commands...)
	}
	for _, app := range s.launchedApps() {
		dir, commands := product.WorkDirs[app], product.Apps[app].Commands
		if given := s.Launch.Overrides[app].Commands; len(given) > 0 {
			dir, commands = ".", given
		}
		if product.WorkDirs[app] == "" {
			dir = AppDir(app)
		}
		add(app, dir, commands...)
	}
	if s.Launch.Check {
		add("", "", clusterCheck)
	}
	return all
}
