package text

import "unique"

// symbolLimit bounds what one condition or pod message can cost in memory.
const symbolLimit = 320

// Symbol is a string that many records repeat, held once and eight bytes wide.
// Symbols compare with ==, and the zero Symbol is the empty string.
type Symbol struct{ handle unique.Handle[string] }

// Intern returns the Symbol for s. No valid Kubernetes name is long enough to be cut.
func Intern(s string) Symbol {
	if s == "" {
		return Symbol{}
	}
	return Symbol{unique.Make(Shorten(s, symbolLimit))}
}

// Empty reports whether s is the empty string.
func (s Symbol) Empty() bool { return s == Symbol{} }

func (s Symbol) String() string {
	if s.Empty() {
		return ""
	}
	return s.handle.Value()
}
