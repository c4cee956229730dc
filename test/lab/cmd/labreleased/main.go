//go:build linux

// Command labreleased builds the seed of the first release into the lab's cache, and prints its path.
// It runs outside the lab, where Go can fetch that release's modules.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/sealer-seed/sealer/test/lab/released"
)

func main() {
	seed, err := released.Seed(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, "labreleased:", err)
		os.Exit(1)
	}
	fmt.Println(seed)
}
