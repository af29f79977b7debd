version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errname
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - makezero
    - nilerr
    - noctx
    - nolintlint
    - recvcheck
    - revive
    - rowserrcheck
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    gocognit:
      min-complexity: 25
    recvcheck:
      # It hands out pointers to a value's fields, so it alone needs a pointer.
      exclusions: ["*.PersonalFields"]
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point one way; docs/architecture.md has the table.
    depguard:
      rules:
        events:
          list-mode: lax
          files: ["**/events/**", "!$test"]
          deny: &nothing-else-of-ours
            - pkg: github.com/opledger/opledger
              desc: see the import table in docs/architecture.md
        aggregate:
          list-mode: strict
          files: ["**/aggregate/**", "!$test"]
          allow: [cmp, errors, fmt, iter, maps, slices, strings, time, github.com/opledger/opledger/events]
        streams-and-client:
          list-mode: lax
          files: ["**/streams/**", "**/client/**", "!$test"]
          allow: [github.com/opledger/opledger/events]
          deny: *nothing-else-of-ours
        providers:
          list-mode: lax
          files: ["**/providers/**", "!**/providers/sandbox/**", "!$test"]
          allow: [github.com/opledger/opledger/events, github.com/opledger/opledger/providers]
          deny: *nothing-else-of-ours
        sandbox:
          list-mode: lax
          files: ["**/providers/sandbox/**", "!$test"]
          allow: [github.com/opledger/opledger/providers/sandbox]
          deny: *nothing-else-of-ours
        projections:
          list-mode: lax
          files: ["**/projections/**", "!$test"]
          allow:
            - github.com/opledger/opledger/events
            - github.com/opledger/opledger/aggregate
            - github.com/opledger/opledger/streams
            - github.com/opledger/opledger/projections
          deny: *nothing-else-of-ours
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
