package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// programs are by the Clusterfile's names for them.
var programs = map[string]string{
	"apiServer": "kube-apiserver", "controllerManager": "kube-controller-manager", "scheduler": "kube-scheduler",
	"kubelet": "kubelet", "kubeProxy": "kube-proxy",
}

var (
	declaresFlag = regexp.MustCompile(`Var(PF?)?$|^(Bool|String|Int|Uint|Duration|Float|Version)(32|64|Slice|Array)?P?$|^[Rr]egister|^Mark`)
	flagName     = regexp.MustCompile(`^[a-z][a-zA-Z0-9_-]*$`)
	constant     = regexp.MustCompile(`(\w+)(?: string)?\s+= "([\w-]+)"`)
	gate         = regexp.MustCompile(`Feature(?: = |\()"(\w+)"`)
	plugin       = regexp.MustCompile(`(?:(?:PluginName|\tDeny\w+)(?: string)?\s+= |plugins\.Register\()"([A-Z]\w+)"`)
)

// sourcePackage is what one package declares. It errs towards too many names, which only lets a bad setting pass.
type sourcePackage struct {
	imports, flags, gates, plugins []string
	// locked has the value of each gate that cannot be changed, and "" for one that can.
	locked [][2]string
}

// namesIn gives "KIND NAME" for all that a release's programs, or the packages that they import, declare.
func namesIn(modules map[string]string, minor int) map[string]bool {
	names, read, locked := map[string]bool{}, map[string]*sourcePackage{}, map[string]string{}
	add := func(kind string, found []string) {
		for _, name := range found {
			names[kind+" "+name] = true
		}
	}
	for component, program := range programs {
		add(component, []string{"help"})
		queue := []string{kubernetes + "/cmd/" + program}
		for i := 0; i < len(queue); i++ {
			if read[queue[i]] == nil {
				read[queue[i]] = readPackage(dirOf(modules, queue[i]), minor)
			}
			p := read[queue[i]]
			if takesFlagsOf(component, queue[i], minor) {
				add(component, p.flags)
			}
			add("gate", p.gates)
			add("admission", p.plugins)
			for _, lock := range p.locked {
				if other, seen := locked[lock[0]]; seen && other != lock[1] {
					lock[1] = ""
				}
				locked[lock[0]] = lock[1]
			}
			for _, imported := range p.imports {
				if dirOf(modules, imported) != "" && !slices.Contains(queue, imported) {
					queue = append(queue, imported)
				}
			}
		}
	}
	for name, value := range locked {
		names["gate "+name] = true
		if value != "" {
			names["locked "+name+"="+value] = true
		}
	}
	text, err := os.ReadFile(modules[kubernetes] + "/cmd/kubeadm/app/features/features.go")
	must(err)
	add("kubeadmGate", captures(constant, text, 2))
	return names
}

// takesFlagsOf is false where a program imports a package, and is known to have none of its flags.
func takesFlagsOf(component, importPath string, minor int) bool {
	switch importPath {
	case "k8s.io/klog/v2":
		return minor < 26 || component == "kubeProxy"
	case "k8s.io/cloud-provider/options":
		return component == "controllerManager"
	}
	return true
}

func dirOf(modules map[string]string, importPath string) string {
	for module := importPath; module != "."; module = path.Dir(module) {
		if modules[module] != "" {
			return modules[module] + strings.TrimPrefix(importPath, module)
		}
	}
	return ""
}

func captures(pattern *regexp.Regexp, text []byte, group int) (all []string) {
	for _, match := range pattern.FindAllSubmatch(text, -1) {
		all = append(all, string(match[group]))
	}
	return all
}

func readPackage(dir string, minor int) *sourcePackage {
	p := &sourcePackage{}
	paths, err := filepath.Glob(dir + "/*.go")
	must(err)
	for _, name := range paths {
		// The programs stopped using these options in 1.24, and their library kept them.
		if strings.HasSuffix(name, "_test.go") || (minor >= 24 && filepath.Base(name) == "deprecated_insecure_serving.go") {
			continue
		}
		data, err := os.ReadFile(name)
		must(err)
		text, mode := string(data), parser.ImportsOnly
		declares := strings.Contains(text, "Feature = ") || strings.Contains(text, "FeatureSpec") || strings.Contains(text, `Feature("`)
		flags := slices.ContainsFunc([]string{`flag"`, "FlagSet", "Flags()"}, func(sign string) bool { return strings.Contains(text, sign) })
		if declares || flags {
			mode = parser.SkipObjectResolution
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, data, mode)
		must(err)
		for _, imported := range file.Imports {
			p.imports = append(p.imports, strings.Trim(imported.Path.Value, `"`))
		}
		if declares {
			p.gates, p.locked = append(p.gates, captures(gate, data, 1)...), append(p.locked, locksIn(file)...)
		}
		if flags {
			p.flags = append(p.flags, flagsIn(file, data)...)
		}
		if strings.Contains(dir, "admission") {
			p.plugins = append(p.plugins, captures(plugin, data, 1)...)
		}
	}
	return p
}

// flagsIn takes the names from calls that declare, copy or deprecate a flag, and from constants that are called a flag's name.
func flagsIn(file *ast.File, text []byte) (flags []string) {
	add := func(name string) {
		// The audit flags are declared once for both backends.
		for _, backend := range []string{"log", "webhook"} {
			if name := strings.Replace(name, "audit-%s", "audit-"+backend, 1); flagName.MatchString(name) {
				flags = append(flags, strings.ReplaceAll(name, "_", "-"))
			}
		}
	}
	for _, match := range constant.FindAllSubmatch(text, -1) {
		if strings.Contains(strings.ToLower(string(match[1])), "flag") {
			add(string(match[2]))
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		call, ok := node.(*ast.CallExpr)
		if !ok || len(call.Args) < 2 || !declaresFlag.MatchString(lastName(call.Fun)) {
			return true
		}
		for _, argument := range call.Args {
			if format, ok := argument.(*ast.CallExpr); ok && lastName(format.Fun) == "Sprintf" {
				argument = format.Args[0]
			}
			if literal, ok := argument.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				name, _ := strconv.Unquote(literal.Value)
				add(name)
				break
			}
		}
		return true
	})
	return flags
}

// locksIn reads `Gate: {Default: true, LockToDefault: true}`, or the last of a list of such specs.
func locksIn(file *ast.File) (locks [][2]string) {
	ast.Inspect(file, func(node ast.Node) bool {
		pair, ok := node.(*ast.KeyValueExpr)
		if !ok {
			return true
		}
		spec, ok := pair.Value.(*ast.CompositeLit)
		if !ok || len(spec.Elts) == 0 {
			return true
		}
		if last, ok := spec.Elts[len(spec.Elts)-1].(*ast.CompositeLit); ok {
			spec = last
		}
		fields := map[string]string{}
		for _, element := range spec.Elts {
			if field, ok := element.(*ast.KeyValueExpr); ok {
				fields[lastName(field.Key)] = lastName(field.Value)
			}
		}
		if fields["LockToDefault"] == "true" {
			locks = append(locks, [2]string{lastName(pair.Key), fields["Default"]})
		} else if fields["Default"] != "" {
			locks = append(locks, [2]string{lastName(pair.Key), ""})
		}
		return true
	})
	return locks
}

// lastName gives b for both b and a.b.
func lastName(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	}
	return ""
}
