// Package text prepares words for people: it makes cluster text safe to print,
// shares repeated strings, and phrases counts and suggestions.
package text

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean returns s as one line that cannot steer a terminal or forge a log
// line. Line breaks and tabs become spaces; other controls, invisible
// formatting and invalid bytes become U+FFFD.
func Clean(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r >= ' ' && r <= '~':
			return r
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsPrint(r):
			return utf8.RuneError
		}
		return r
	}, s)
}

// Shorten keeps the first limit characters of s, and marks any cut.
func Shorten(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	kept := 0
	for i := range s {
		if kept == limit {
			return s[:i] + "..."
		}
		kept++
	}
	return s
}

// Invisible reports a character that can steer a terminal, reorder text or hide
// it: any control but a newline or tab, and any formatting character.
func Invisible(r rune) bool {
	if r <= '~' {
		return r < ' ' && r != '\n' && r != '\t'
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Other_Default_Ignorable_Code_Point)
}
