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
    # Imports run one way: main, cli, cleanup, policy, policy/verdict, internal.
    # The compiler already keeps each folder's own internal packages private.
    depguard:
      rules:
        cleanup-is-below-cli:
          files: ["${base-path}/cleanup/**"]
          deny:
            - {pkg: github.com/jobsweep/jobsweep/cli, desc: imports run one way}
        cli-helpers-are-below-cli:
          files: ["${base-path}/cli/internal/**"]
          deny:
            - {pkg: github.com/jobsweep/jobsweep/cli$, desc: imports run one way}
        cleanup-helpers-are-below-cleanup:
          files: ["${base-path}/cleanup/internal/**"]
          deny:
            - {pkg: github.com/jobsweep/jobsweep/cleanup$, desc: imports run one way}
        policy-is-below-cleanup:
          files: ["${base-path}/policy/**"]
          deny:
            - {pkg: github.com/jobsweep/jobsweep/cli, desc: imports run one way}
            - {pkg: github.com/jobsweep/jobsweep/cleanup, desc: imports run one way}
        verdict-is-below-policy:
          files: ["${base-path}/policy/verdict/**"]
          deny:
            - {pkg: github.com/jobsweep/jobsweep/policy$, desc: imports run one way}
        internal-holds-leaves:
          files: ["${base-path}/internal/**"]
          deny:
            - {pkg: github.com/jobsweep/jobsweep/cli, desc: imports run one way}
            - {pkg: github.com/jobsweep/jobsweep/cleanup, desc: imports run one way}
            - {pkg: github.com/jobsweep/jobsweep/policy, desc: imports run one way}
        policy-is-pure:
          files: ["${base-path}/policy/**", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: policy talks to no cluster}
            - {pkg: log, desc: policy does not log}
            - {pkg: os, desc: policy does no I/O}
        tests-stay-out-of-the-binary:
          files: ["!$test", "!${base-path}/e2e/**"]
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
