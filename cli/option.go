package cli

import (
	"errors"
	"strings"
)

// option is one setting, which a variable or a flag may set. It is a
// pflag.Value and an envconfig.Decoder, so both are checked by the same parser.
type option[T any] struct {
	value    T
	given    bool
	fromFlag bool
	kind     string // for the help
	parse    func(string) (T, error)
	// merge joins the values of a repeated flag. Without it, the last one wins.
	merge func(T, T) T
}

var errEmpty = errors.New("it is empty: give it a value, or leave it out")

// Decode takes a variable. An empty one is refused: it is usually a shell variable that was never set.
func (o *option[T]) Decode(s string) error {
	value, err := o.parse(s)
	switch {
	case err != nil:
		return err
	case strings.TrimSpace(s) == "":
		return errEmpty
	}
	o.value, o.given = value, true
	return nil
}

// Set takes a flag, which replaces a variable.
func (o *option[T]) Set(s string) error {
	earlier := o.value
	if err := o.Decode(s); err != nil {
		return err
	}
	if o.fromFlag && o.merge != nil {
		o.value = o.merge(earlier, o.value)
	}
	o.fromFlag = true
	return nil
}

// String is empty because each flag's help text states its own default.
func (o *option[T]) String() string { return "" }

func (o *option[T]) Type() string { return o.kind }

// pointer is nil if the option was not given.
func (o *option[T]) pointer() *T {
	if !o.given {
		return nil
	}
	return &o.value
}

// override replaces a weaker value, if the option was given.
func (o *option[T]) override(weaker **T) {
	if o.given {
		*weaker = &o.value
	}
}

// yieldTo drops a variable that a flag for another option contradicts.
func (o *option[T]) yieldTo(otherFromFlag bool) {
	if otherFromFlag && !o.fromFlag {
		*o = option[T]{}
	}
}
