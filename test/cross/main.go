// Command cross checks that a program compiles for another platform: cross OS/ARCH PACKAGE.
// It checks types from source, which takes a small part of the time of a build.
package main

import (
	"log"
	"os"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: cross OS/ARCH PACKAGE")
	}
	system, arch, _ := strings.Cut(os.Args[1], "/")
	loaded, err := packages.Load(&packages.Config{
		Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes,
		Env:  append(os.Environ(), "GOOS="+system, "GOARCH="+arch),
	}, os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	if packages.PrintErrors(loaded) > 0 {
		log.Fatalf("%s does not compile for %s", os.Args[2], os.Args[1])
	}
}
