package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/jobsweep/jobsweep/internal/expect"
)

// Each line of the stored file is a variable, or a command with one of its flags. VALUE marks a flag that takes one.
func TestFlagsAndVariablesOfTheReleaseAreStillKnown(t *testing.T) {
	for line := range strings.Lines(string(expect.Must(os.ReadFile("testdata/release/flags.txt")))) {
		line = strings.TrimSpace(line)
		t.Run(line, func(t *testing.T) {
			command, isFlag := strings.CutPrefix(line, "jobsweep ")
			switch command, takesValue := strings.CutSuffix(command, " VALUE"); {
			case !isFlag:
				t.Setenv(line, "") // only a variable that is read is refused for being empty
				expect.Contains(t, shell{t: t}.run(2, "-f examples/cluster.yaml").err, line+` "":`)
			case takesValue:
				expect.Contains(t, shell{t: t}.run(2, command).err, "needs an argument")
			default:
				expect.Contains(t, shell{t: t}.run(0, command+" --help").out, "Usage:")
			}
		})
	}
}
