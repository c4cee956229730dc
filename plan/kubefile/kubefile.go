// Package kubefile reads a Kubefile of either of sealer's generations. It is pure.
package kubefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/shlex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sealer-seed/sealer/plan/lists"
)

// MaxSize is the largest Kubefile that Parse reads, in bytes.
const MaxSize = 1 << 20

// Instruction is one statement. Args are as typed: Expand fills in their variables.
type Instruction struct {
	// Place is file:line.
	Place string
	// Name is in upper case.
	Name string
	// Subject is the app of APP, CNI, CSI, APPCMDS and APPENV, and the --platform of FROM.
	Subject string
	// Args holds words, commands or NAME=value, as the instruction has it.
	Args []string
}

// Errorf words a mistake in the instruction.
func (i Instruction) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", i.Place, i.Name, fmt.Errorf(format, args...))
}

type syntax struct {
	subject bool
	split   func(string) ([]string, error)
	least   int
	usage   string
}

var syntaxes = map[string]syntax{
	"FROM":        {false, words, 1, "FROM [--platform=PLATFORM] IMAGE"},
	"COPY":        {false, words, 2, "COPY SOURCE... DESTINATION"},
	"ADD":         {false, words, 2, "ADD SOURCE... DESTINATION"},
	"RUN":         {false, whole, 1, "RUN COMMAND"},
	"CMD":         {false, listOr(commaCommands), 1, "CMD COMMAND"},
	"CMDS":        {false, listOr(whole), 1, `CMDS ["COMMAND", ...]`},
	"LAUNCH":      {false, names, 1, `LAUNCH ["APP", ...]`},
	"ARG":         {false, arguments, 1, "ARG NAME[=VALUE]"},
	"ENV":         {false, assignments, 1, "ENV NAME=VALUE..."},
	"LABEL":       {false, assignments, 1, "LABEL NAME=VALUE..."},
	"MAINTAINER":  {false, whole, 1, "MAINTAINER NAME"},
	"KUBEVERSION": {false, whole, 1, "KUBEVERSION CONSTRAINT"},
	"APP":         {true, words, 1, "APP NAME local://PATH..."},
	"CNI":         {true, words, 1, "CNI NAME local://PATH..."},
	"CSI":         {true, words, 1, "CSI NAME local://PATH..."},
	"APPCMDS":     {true, appCommands, 1, `APPCMDS APP ["PROGRAM", "ARGUMENT", ...]`},
	"APPENV":      {true, assignments, 1, "APPENV APP NAME=VALUE..."},
}

// Parse gives the instructions, of which only ARG comes before the one FROM. Its error lists every mistake.
func Parse(filename string, data []byte) (all []Instruction, _ error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s is larger than %d bytes; check that it is a Kubefile", filename, MaxSize)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(text) || slices.Contains(text, 0) {
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as that", filename)
	}
	var mistakes []error
	based := false
	for _, s := range statements(string(text)) {
		i, err := parse(fmt.Sprint(filename, ":", s.line), s.text)
		if err == nil {
			switch {
			case i.Name == "FROM" && (based || len(i.Args) > 1):
				err = i.Errorf("an image has one base; write FROM IMAGE once, with no stage, and no flag but --platform=PLATFORM")
			case i.Name != "FROM" && i.Name != "ARG" && !based:
				err = i.Errorf("comes before FROM; start the file with FROM kubernetes:VERSION")
			}
		}
		based = based || i.Name == "FROM"
		all, mistakes = append(all, i), append(mistakes, err)
	}
	if err := errors.Join(mistakes...); err != nil {
		return nil, err
	}
	if !based {
		return nil, fmt.Errorf("%s has no FROM; start it with FROM kubernetes:VERSION", filename)
	}
	return all, nil
}

// UsesBuildah reports whether the instructions are for sealer 0.9 or later, which had buildah copy the files.
// Those before it knew only five.
func UsesBuildah(all []Instruction) bool {
	return slices.ContainsFunc(all, func(i Instruction) bool {
		return !slices.Contains([]string{"FROM", "COPY", "RUN", "CMD", "ARG"}, i.Name)
	})
}

type statement struct {
	line int
	text string
}

var lineBreak = regexp.MustCompile(`\r\n|\r|\n`)

// statements joins continued lines, and drops comments and empty lines. A join gains no space. The spaces that it
// has become one, so that indenting a command does not make it a new one.
func statements(text string) (all []statement) {
	var joined strings.Builder
	continues, spaced := false, false
	for i, raw := range lineBreak.Split(text, -1) {
		line := strings.TrimSpace(raw)
		if line == "" || line[0] == '#' {
			continue
		}
		if !continues {
			all = append(all, statement{line: i + 1})
			joined.Reset()
		} else if spaced || !strings.HasPrefix(raw, line) {
			joined.WriteByte(' ')
		}
		line, continues = strings.CutSuffix(line, `\`)
		trimmed := strings.TrimSpace(line)
		spaced = trimmed != line
		joined.WriteString(trimmed)
		all[len(all)-1].text = strings.TrimSpace(joined.String())
	}
	return all
}

var (
	firstWord = regexp.MustCompile(`^(\S*)\s*(.*?)\s*$`)
	appName   = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.+-]{0,127}$`)
)

func cutWord(text string) (word, rest string) {
	parts := firstWord.FindStringSubmatch(text)
	return parts[1], parts[2]
}

const platformFlag = "--platform="

func parse(place, text string) (i Instruction, err error) {
	name, rest := cutWord(text)
	i = Instruction{Place: place, Name: strings.ToUpper(name)}
	syntax, known := syntaxes[i.Name]
	if !known {
		return i, fmt.Errorf("%s: %+.40q is no instruction; they are %s", place, name, strings.Join(slices.Sorted(maps.Keys(syntaxes)), ", "))
	}
	if syntax.subject {
		i.Subject, rest = cutWord(rest)
		if !appName.MatchString(i.Subject) {
			return i, i.Errorf("name the app with at most 128 letters, digits, dots, dashes and underscores")
		}
	}
	if rest != "" {
		i.Args, err = syntax.split(rest)
	}
	if i.Name == "FROM" && len(i.Args) > 0 && strings.HasPrefix(i.Args[0], platformFlag) {
		// sealer also took it in brackets.
		i.Subject, i.Args = strings.Trim(strings.TrimPrefix(i.Args[0], platformFlag), "[]"), i.Args[1:]
	}
	if err == nil && len(i.Args) < syntax.least {
		err = errors.New("something is missing")
	}
	if err != nil {
		return i, i.Errorf("%w; write %s", err, syntax.usage)
	}
	return i, nil
}

func whole(text string) ([]string, error) { return []string{text}, nil }

var looksLikeList = regexp.MustCompile(`^\[\s*("|'|“|\])`)

// listOr reads a list in JSON, and gives any other text to split.
func listOr(split func(string) ([]string, error)) func(string) ([]string, error) {
	return func(text string) (items []string, _ error) {
		if !looksLikeList.MatchString(text) {
			return split(text)
		}
		if json.Unmarshal([]byte(text), &items) != nil {
			return nil, errors.New("the list is not JSON, which needs straight double quotes and no comma at its end")
		}
		return slices.DeleteFunc(items, func(item string) bool { return strings.TrimSpace(item) == "" }), nil
	}
}

var words = listOr(shlex.Split)

func names(text string) ([]string, error) {
	return strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune("[], \t\"'", c) }), nil
}

// sealer split CMD at every comma. Only one before a command's name is taken so here, which keeps `--set a=1,b=2` whole.
var commandComma = regexp.MustCompile(`,\s*((kubectl|helm|bash|sh|sleep|echo)\s)`)

func commaCommands(text string) ([]string, error) {
	if strings.ContainsAny(text, `"'`) {
		return whole(text)
	}
	return strings.Split(commandComma.ReplaceAllString(text, "\n$1"), "\n"), nil
}

// wholeCommand matches a program with its arguments, or a script's path, with no operator of the shell at either end.
var wholeCommand = regexp.MustCompile(`(?s)^\s*(\./|[\w/$(\[.!{]\S*\s).*[^\s&|;]\s*$`)

// appCommands joins a list into one command, as sealer did. A list of whole commands, of which that would make nonsense, stays one.
func appCommands(text string) ([]string, error) {
	items, err := listOr(whole)(text)
	if !lists.All(items, wholeCommand.MatchString) {
		return whole(strings.Join(items, " "))
	}
	return items, err
}

var (
	assignment    = regexp.MustCompile(`^[A-Za-z_][\w./-]*=`)
	argument      = regexp.MustCompile(`^[A-Za-z_]\w*(=|$)`)
	argumentComma = regexp.MustCompile(`,\s*([A-Za-z_]\w*=)`)
)

func assignments(text string) ([]string, error) {
	// The older form gives one name, and the rest of the line as its value.
	if name, value := cutWord(text); !strings.Contains(name, "=") && value != "" && !strings.HasPrefix(value, "=") {
		return matching(assignment, []string{name + "=" + value}, nil)
	}
	pairs, err := shlex.Split(text)
	return matching(assignment, pairs, err)
}

func arguments(text string) ([]string, error) {
	if !strings.ContainsAny(text, `"'`) {
		text = argumentComma.ReplaceAllString(text, " $1")
	}
	pairs, err := shlex.Split(text)
	return matching(argument, pairs, err)
}

func matching(form *regexp.Regexp, pairs []string, err error) ([]string, error) {
	if err == nil && !lists.All(pairs, form.MatchString) {
		err = errors.New("a value with spaces needs quotes, and an = takes none around it")
	}
	return pairs, err
}
