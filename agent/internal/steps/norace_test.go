//go:build !race

package steps

const killEvery = 1
