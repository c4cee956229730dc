package cli_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func TestBuildArgsAreSplitAtCommas(t *testing.T) {
	laptop(t)
	stock(t, "kubernetes:v1.34.3", 1)
	check(t, os.WriteFile("Kubefile", []byte("FROM kubernetes:v1.34.3\nARG Edition=free\nARG Site=north\nCMD echo $Edition $Site\n"), 0o600))
	for args, want := range map[string][]string{
		"Edition=paid,Site=south":  {`"Edition": "paid"`, `"Site": "south"`},
		"Site=a,b,Edition=x=1,y=2": {`"Edition": "x=1,y=2"`, `"Site": "a,b"`, "--build-arg Edition: what follows a comma names no ARG"},
	} {
		_, stderr := seed(t, 0, "build -t shop:1 --build-arg "+args)
		stdout, _ := seed(t, 0, "inspect shop:1 -o json")
		wantIn(t, stdout+stderr, want...)
	}
	for args, want := range map[string]string{"Edition": "takes NAME=VALUE", "Stie=south": "no such ARG"} {
		_, stderr := seed(t, 2, "build -t shop:1 --build-arg "+args)
		wantIn(t, stderr, want)
	}
}

func TestVariablesThatDoubleAreRefusedBeforeTheBaseIsFetched(t *testing.T) {
	laptop(t)
	check(t, os.WriteFile("Kubefile", []byte("FROM ./missing.tar\nENV A=x\n"+strings.Repeat("ENV A=$A$A\n", 40)), 0o600))
	_, stderr := seed(t, 2, "build -t shop:1")
	wantIn(t, stderr, "Kubefile:19: ENV: variables may expand to")
}

func TestAppsAloneTravelAndAreMerged(t *testing.T) {
	laptop(t)
	check(t, os.WriteFile("Kubefile", []byte("FROM scratch\nAPP web local://web.yaml\nLAUNCH [\"web\"]\n"), 0o600))
	check(t, os.WriteFile("web.yaml", []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}"), 0o600))
	_, stderr := seed(t, 0, "build -t shop:1")
	wantIn(t, stderr, "sealer-seed merge BASE shop:1")
	seed(t, 0, "save shop:1 -o shop.tar")

	t.Setenv("SEALER_HOME", t.TempDir())
	stock(t, "kubernetes:v1.34.3", 1)
	seed(t, 0, "load -i shop.tar")
	seed(t, 2, "merge kubernetes:v1.34.3 shop:1")
	seed(t, 0, "merge kubernetes:v1.34.3 shop:1 -t site:1")
	stdout, _ := seed(t, 0, "inspect site:1")
	wantIn(t, stdout, "Kubernetes v1.34.3", "arm64", "runs: kubectl apply -f application/apps/web/web.yaml")
}

func TestFromNamesThePlatformOfTheImage(t *testing.T) {
	laptop(t)
	stock(t, "kubernetes:v1.34.3", 1)
	write := func(flags string) {
		check(t, os.WriteFile("Kubefile", []byte("ARG Own=linux/amd64\nFROM "+flags+" kubernetes:v1.34.3\nCMD ls\n"), 0o600))
	}
	for flags, want := range map[string]string{
		"--platform=linux/arm64/v8": "arm64", `--platform=["linux/arm64"]`: "arm64", "--platform=$Own": "amd64",
		"--platform=${TARGETPLATFORM}": "amd64 arm64", "--platform=linux/$TARGETARCH": "amd64 arm64",
	} {
		write(flags)
		seed(t, 0, "build -t shop:1")
		stdout, _ := seed(t, 0, "inspect shop:1 -o json")
		var built struct{ Architectures []string }
		check(t, json.Unmarshal([]byte(stdout), &built))
		if got := strings.Join(built.Architectures, " "); got != want {
			t.Errorf("%s builds for %q, want %s", flags, got, want)
		}
	}
	for flags, want := range map[string]string{
		"--platform=linux/arm64": "the base is to be for arm64, and the image for amd64", "--platform=$BUILDPLATFORM": "write linux/amd64",
		"--platform=linux/amd64,linux/arm64": "write linux/amd64", "--platform linux/amd64": "no flag but --platform=PLATFORM",
	} {
		write(flags)
		_, stderr := seed(t, 2, "build -t shop:1 --arch amd64")
		wantIn(t, stderr, "Kubefile:2: FROM", want)
	}
}
