package kubefile

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// maxValue is the longest variable that Linux passes to a program, with room for its name.
const maxValue = 127 << 10

var reference = regexp.MustCompile(`\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(:-[^}$]*)?\})`)

// Expander fills in the variables of one Kubefile, up to MaxSize bytes in all.
type Expander struct{ filled int }

// Expand fills in $NAME, ${NAME} and ${NAME:-DEFAULT} from the first scope that has the name. It leaves those that are not known.
func (e *Expander) Expand(text string, scopes ...map[string]string) (string, error) {
	expanded := reference.ReplaceAllStringFunc(text, func(found string) string {
		parts := reference.FindStringSubmatch(found)
		value, known := lookUp(parts[1]+parts[2], scopes)
		if fallback, given := strings.CutPrefix(parts[3], ":-"); given && value == "" {
			return fallback
		}
		if !known {
			return found
		}
		e.filled += len(value)
		if e.filled > MaxSize {
			return ""
		}
		return value
	})
	if e.filled > MaxSize || len(expanded) > maxValue {
		return "", fmt.Errorf("variables may expand to %d KiB each and %d KiB in all; put long text in a file", maxValue>>10, MaxSize>>10)
	}
	return expanded, nil
}

func lookUp(name string, scopes []map[string]string) (value string, known bool) {
	for _, scope := range scopes {
		if value, known = scope[name]; known {
			break
		}
	}
	return value, known
}

// Assign sets each NAME=value in to, with the variables filled in.
func (e *Expander) Assign(to map[string]string, pairs []string, variables map[string]string) (err error) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if to[name], err = e.Expand(value, variables); err != nil {
			return err
		}
	}
	return nil
}

// Declare carries out the arguments of an ARG. The values that are given override its own.
func (e *Expander) Declare(variables map[string]string, args []string, given map[string]string) error {
	for _, arg := range args {
		name, _, assigns := strings.Cut(arg, "=")
		_, known := variables[name]
		if override, ok := given[name]; ok {
			variables[name] = override
		} else if assigns || !known {
			if err := e.Assign(variables, []string{arg}, variables); err != nil {
				return err
			}
		}
	}
	return nil
}

// BuildArgs reads the values of --build-arg, which sealer split at every comma. Only a comma before the name of
// an ARG is taken so here, which keeps `Options=a=1,b=2` whole; a warning tells of that.
func BuildArgs(all []Instruction, flags []string) (args map[string]string, warnings []string, _ error) {
	var declared []string
	for _, i := range all {
		if i.Name != "ARG" {
			continue
		}
		for _, arg := range i.Args {
			name, _, _ := strings.Cut(arg, "=")
			declared = append(declared, name)
		}
	}
	args = map[string]string{}
	for _, flag := range flags {
		var current string
		for n, part := range strings.Split(flag, ",") {
			name, value, assigns := strings.Cut(part, "=")
			switch {
			case n == 0 && !assigns:
				return nil, nil, errors.New("--build-arg takes NAME=VALUE")
			case n == 0 || (assigns && slices.Contains(declared, name)):
				current, args[name] = name, value
			default:
				args[current] += "," + part
				if assigns {
					warnings = append(warnings, fmt.Sprintf("--build-arg %s: what follows a comma names no ARG, so it is part of the value", current))
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if !slices.Contains(declared, name) {
			return nil, nil, fmt.Errorf("--build-arg %s: the Kubefile has no such ARG", name)
		}
	}
	return args, slices.Compact(warnings), nil
}
