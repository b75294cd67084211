// Package expect has the few assertions that the tests share.
package expect

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// T is a *testing.T or a *rapid.T.
type T interface {
	Helper()
	Errorf(format string, args ...any)
}

// Same reports how two values differ.
func Same[V any](t T, what string, got, want V) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Contains reports each wanted part that the text lacks.
func Contains(t T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

// Error requires an error that has each of the wanted parts.
func Error(t T, err error, wanted ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("no error, want one with %q", wanted)
		return
	}
	Contains(t, err.Error(), wanted...)
}

// NoError ends the test on an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must is for setting up, where an error is a mistake in the test.
func Must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}
