//go:build crossvet

// Crossvet runs the checks of go vet on type-checked source. go vet itself
// first compiles every dependency, which takes minutes for each other system.
package main

import (
	"golang.org/x/tools/go/analysis/multichecker"
	"golang.org/x/tools/go/analysis/suite/vet"
)

func main() { multichecker.Main(vet.Suite...) }
