package clusterfile

import (
	"strconv"
	"strings"

	"github.com/sealer-seed/sealer/plan/lists"
)

// Problem is one mistake or warning. It never holds a secret.
type Problem struct {
	File string `json:"file"`
	// Line counts from 1; zero means the file as a whole.
	Line int `json:"line"`
	// Field is a path such as spec.masters.ipList[0], or empty.
	Field   string `json:"field"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// String formats the problem as "file:line: field: message; remedy".
func (p Problem) String() string {
	s := p.File
	if p.Line > 0 {
		s += ":" + strconv.Itoa(p.Line)
	}
	if p.Field != "" {
		s += ": " + p.Field
	}
	s += ": " + p.Message
	if p.Remedy != "" {
		s += "; " + p.Remedy
	}
	return s
}

// InvalidError holds all of a Clusterfile's mistakes, in line order.
type InvalidError struct{ Problems []Problem }

// Error lists the problems, one a line.
func (e *InvalidError) Error() string {
	return strings.Join(lists.Map(e.Problems, Problem.String), "\n")
}
