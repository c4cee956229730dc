package clusterfile_test

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan/clusterfile"
)

const (
	header    = "apiVersion: sealer.aliyun.com/v1alpha1\nkind: Cluster\nmetadata: {name: c}\nspec:\n  image: kubernetes:v1.34.3\n"
	oneMaster = "masters: {ipList: [192.0.2.1]}"
)

// spec builds a file whose given lines start at line 6, inside spec.
func spec(lines ...string) string { return header + "  " + strings.Join(lines, "\n  ") + "\n" }

// with is spec followed by one master.
func with(lines ...string) string { return spec(append(lines, oneMaster)...) }

func parse(t *testing.T, text string) *clusterfile.File {
	t.Helper()
	f, err := clusterfile.Parse("Clusterfile", []byte(text))
	if err != nil {
		t.Fatalf("refused:\n%v", err)
	}
	return f
}

func mistakes(t *testing.T, text string) []clusterfile.Problem {
	t.Helper()
	f, err := clusterfile.Parse("Clusterfile", []byte(text))
	var invalid *clusterfile.InvalidError
	if !errors.As(err, &invalid) || f != nil {
		t.Fatalf("got %+v, %v; want only an InvalidError", f, err)
	}
	return invalid.Problems
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func fieldsOf(problems []clusterfile.Problem) []string {
	var fields []string
	for _, p := range problems {
		fields = append(fields, p.Field)
	}
	return fields
}

// wantProblem wants one with a remedy, whose text after the file's name begins with start.
func wantProblem(t *testing.T, problems []clusterfile.Problem, start string) {
	t.Helper()
	for _, p := range problems {
		if strings.HasPrefix(p.String(), p.File+":"+start) && p.Remedy != "" {
			return
		}
	}
	t.Errorf("want %q among %q", start, problems)
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
