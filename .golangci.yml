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
        # Within cleanup/internal: record and wait, events, save, archive, podlog, and then the rest.
        nothing-imports-the-watchers:
          files: ["${base-path}/cleanup/internal/**"]
          deny:
            - {pkg: github.com/jobsweep/jobsweep/cleanup/internal/record, desc: imports run one way}
            - {pkg: github.com/jobsweep/jobsweep/cleanup/internal/wait, desc: imports run one way}
        only-the-recorder-saves-and-writes-events:
          files: ["${base-path}/cleanup/internal/**", "!${base-path}/cleanup/internal/record/**", "!$test"]
          deny:
            - {pkg: github.com/jobsweep/jobsweep/cleanup/internal/events, desc: imports run one way}
            - {pkg: github.com/jobsweep/jobsweep/cleanup/internal/save, desc: imports run one way}
        the-archive-talks-to-no-cluster:
          files: ["${base-path}/cleanup/internal/{archive,store,judge,scope}/**"]
          deny:
            - {pkg: k8s.io/client-go, desc: this package talks to no cluster}
            - {pkg: github.com/jobsweep/jobsweep/cleanup/internal/kube, desc: this package talks to no cluster}
        the-log-reader-knows-no-archive:
          files: ["${base-path}/cleanup/internal/{podlog,wait,kube,dump,judge,scope}/**"]
          deny:
            - {pkg: github.com/jobsweep/jobsweep/cleanup/internal/archive, desc: imports run one way}
            - {pkg: github.com/jobsweep/jobsweep/cleanup/internal/store, desc: imports run one way}
        leaves-read-no-logs:
          files: ["${base-path}/cleanup/internal/{kube,dump,store,judge,scope}/**"]
          deny:
            - {pkg: github.com/jobsweep/jobsweep/cleanup/internal/podlog, desc: imports run one way}
        ask-is-below-render:
          files: ["${base-path}/cli/internal/ask/**"]
          deny:
            - {pkg: github.com/jobsweep/jobsweep/cli/internal/render, desc: imports run one way}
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
      analyze-types: true
      forbid:
        - {pattern: '\.GetLogs$', pkg: ^k8s\.io/client-go/, msg: logs are read only through package podlog}
        - {pattern: '^time\.(Now|Since|Until)$', msg: policy reads no clock}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path-except: ^policy/, linters: [forbidigo], text: reads no clock}
      - {path: ^(cleanup/internal/podlog/|cleanup/internal/kube/answer_test|e2e/), linters: [forbidigo], text: podlog}
