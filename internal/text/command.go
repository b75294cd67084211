package text

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Executable is the name by which this process was called, without its folder or .exe.
func Executable() string {
	return strings.TrimSuffix(strings.ToLower(filepath.Base(os.Args[0])), ".exe")
}

// Command is what a user types to run jobsweep. Every hint that shows a command line starts with it.
func Command() string {
	if Executable() == "kubectl-jobsweep" {
		return "kubectl jobsweep"
	}
	return "jobsweep"
}

var plainWord = regexp.MustCompile(`^[-\w@%+=:,./]+$`)

// ShellWord quotes s, if need be, so that a POSIX shell takes it for one word.
func ShellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
