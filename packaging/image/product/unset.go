package product

import (
	"regexp"
	"slices"
	"text/template"
	"text/template/parse"
)

// This file finds the variables that a template prints although they are not set. Templates test for
// such variables on purpose, so only an action that runs counts: it gets a mark, which then shows in the output.

var unsetMark = regexp.MustCompile("\x00unset ([^\x00]*)\x00")

// allowingUnset are the functions with which an action says what is to happen without the variable.
var allowingUnset = []string{"default", "coalesce", "empty", "ternary", "or", "and", "not", "eq", "ne"}

func markUnset(t *template.Template, variables map[string]string) {
	for _, each := range t.Templates() {
		markList(each.Root, variables, true)
	}
}

// takeMarks returns the output without its marks, and the names in them.
func takeMarks(output string) (_ string, unset []string) {
	for _, match := range unsetMark.FindAllStringSubmatch(output, -1) {
		if !slices.Contains(unset, match[1]) {
			unset = append(unset, match[1])
		}
	}
	return unsetMark.ReplaceAllString(output, ""), unset
}

// markList marks the actions below a list. atTop means that the dot is still the map of variables.
func markList(list *parse.ListNode, variables map[string]string, atTop bool) {
	if list == nil {
		return
	}
	var marked []parse.Node
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.IfNode:
			markList(n.List, variables, atTop)
			markList(n.ElseList, variables, atTop)
		case *parse.WithNode:
			markList(n.List, variables, false)
			markList(n.ElseList, variables, atTop)
		case *parse.RangeNode:
			markList(n.List, variables, false)
			markList(n.ElseList, variables, atTop)
		case *parse.ActionNode:
			for _, name := range printedBy(n.Pipe, atTop) {
				if _, set := variables[name]; !set {
					marked = append(marked, &parse.TextNode{NodeType: parse.NodeText, Text: []byte("\x00unset " + name + "\x00")})
				}
			}
		}
		marked = append(marked, node)
	}
	list.Nodes = marked
}

// printedBy lists the variables that a pipeline prints with no default.
func printedBy(pipe *parse.PipeNode, atTop bool) (names []string) {
	if len(pipe.Decl) > 0 {
		return nil
	}
	for _, command := range pipe.Cmds {
		if slices.Contains(allowingUnset, command.Args[0].String()) {
			return nil
		}
		for i, arg := range command.Args {
			switch a := arg.(type) {
			case *parse.PipeNode:
				names = append(names, printedBy(a, atTop)...)
			case *parse.FieldNode:
				if atTop {
					names = append(names, a.Ident[0])
				}
			case *parse.VariableNode:
				if len(a.Ident) > 1 && a.Ident[0] == "$" {
					names = append(names, a.Ident[1])
				}
			case *parse.StringNode:
				// A name with a dot or a dash is read as index . "NAME".
				if i == 2 && command.Args[0].String() == "index" && (command.Args[1].String() == "$" || (atTop && command.Args[1].String() == ".")) {
					names = append(names, a.Text)
				}
			}
		}
	}
	return names
}
