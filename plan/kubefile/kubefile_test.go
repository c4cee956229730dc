package kubefile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sealer-seed/sealer/plan/kubefile"
)

const sample = `ARG Version=1,Other=2
# a comment
from kubernetes:v1.34.3
COPY "a b" \
  # between lines
  manifests
CMD kubectl apply -f a, helm install x --set a=1,b=2
CMDS ["echo a, b", ""]
ENV Name two words
LABEL a=1 b="2 3"
APP shop local://chart
APPCMDS shop bash run.sh
LAUNCH shop, other
`

func summary(t *testing.T, text string) string {
	t.Helper()
	instructions, err := kubefile.Parse("K", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, i := range instructions {
		lines = append(lines, fmt.Sprint(i.Place, " ", i.Name, " ", i.Subject, ":", strings.Join(i.Args, "|")))
	}
	return strings.Join(lines, "\n")
}

func TestAKubefileReadsAlikeHoweverItIsSaved(t *testing.T) {
	const want = `K:1 ARG :Version=1|Other=2
K:3 FROM :kubernetes:v1.34.3
K:4 COPY :a b|manifests
K:7 CMD :kubectl apply -f a|helm install x --set a=1,b=2
K:8 CMDS :echo a, b
K:9 ENV :Name=two words
K:10 LABEL :a=1|b=2 3
K:11 APP shop:local://chart
K:12 APPCMDS shop:bash run.sh
K:13 LAUNCH :shop|other`
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", " \r\n"), strings.ReplaceAll(strings.TrimSpace(sample), "\n", "\n\t")} {
		if got := summary(t, text); got != want {
			t.Errorf("%q reads as\n%s", text, got)
		}
	}
}

func TestMistakesAreNamedWithTheirLines(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "has no FROM",
		"COPY a b\nFROM x":            "K:1: COPY: comes before FROM",
		"FROM x\nFROM y":              "K:2: FROM: an image has one base",
		"FROM x\nCOPY a":              "K:2: COPY: something is missing",
		"FROM x\nCPY a b":             `K:2: "CPY" is no instruction`,
		"FROM x\nCMDS ['a']":          "K:2: CMDS: the list is not JSON",
		"FROM x\nENV a = b":           "K:2: ENV: a value with spaces",
		"FROM x\nAPP ../up local://a": "K:2: APP: name the app",
		"FROM x\nLABEL a=\xe9":        "not UTF-8",
		strings.Repeat("#", 1<<20+1):  "larger than",
	} {
		if _, err := kubefile.Parse("K", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func TestLinesAndListsAreJoinedAsSealerDid(t *testing.T) {
	for text, want := range map[string]string{
		"CMDS [\"ls --selector=a=1,\\\nb=2\"]":          "CMDS :ls --selector=a=1,b=2",
		"CMD ls\\\n    -l \\\n-a  \\ \n\t-t":            "CMD :ls -l -a -t",
		"ENV A=x\\\ny \\":                               "ENV :A=xy",
		`APPCMDS myApp ["kubectl", "apply", "-f", "a"]`: "APPCMDS myApp:kubectl apply -f a",
		`APPCMDS a ["kubectl apply", "-f a"]`:           "APPCMDS a:kubectl apply -f a",
		`APPCMDS a ["bash a.sh &&", "bash b.sh"]`:       "APPCMDS a:bash a.sh && bash b.sh",
		`APPCMDS a ["[ -f a ] || ls", ". ./b.sh"]`:      "APPCMDS a:[ -f a ] || ls|. ./b.sh",
		`APPCMDS a ["bash", "./a.sh"]`:                  "APPCMDS a:bash ./a.sh",
		`APPCMDS a ["kubectl apply -f a", "./b.sh"]`:    "APPCMDS a:kubectl apply -f a|./b.sh",
	} {
		if got := summary(t, "FROM x\n"+text); got != "K:1 FROM :x\nK:2 "+want {
			t.Errorf("%q reads as\n%s", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		instructions, err := kubefile.Parse("K", data)
		for _, i := range instructions {
			if err != nil || len(i.Args) == 0 || ((i.Name == "COPY" || i.Name == "ADD") && len(i.Args) < 2) {
				t.Fatalf("%+v, with the error %v", i, err)
			}
		}
	})
}
