version: "2"
run:
  build-tags: [e2e]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - forbidigo
    - misspell
    - noctx
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - (*bufio.Writer).WriteString # Flush returns the first error
    exhaustive:
      default-signifies-exhaustive: true
    # Imports point one way: main, cli, render and metrics, cleanup, policy, verdict.
    depguard:
      rules:
        policy-is-pure:
          files: ["**/policy/**", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: policy talks to no cluster}
            - {pkg: log, desc: policy does not log}
            - {pkg: os, desc: policy does no I/O}
            - {pkg: github.com/jobsweep/jobsweep/cleanup, desc: imports point one way}
        tests-stay-out-of-the-binary:
          files: ["!$test", "!**/e2e/**"]
          deny:
            - {pkg: github.com/jobsweep/jobsweep/e2e, desc: for tests only}
            - {pkg: github.com/jobsweep/jobsweep/internal/expect, desc: for tests only}
            - {pkg: github.com/jobsweep/jobsweep/internal/fixture, desc: for tests only}
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until)$', msg: policy reads no clock}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path-except: ^policy/, linters: [forbidigo]}
