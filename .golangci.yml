version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errname
    - errorlint
    - exhaustive
    - gochecksumtype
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
    # A switch over a type of operation, a state or any other enumeration names every value, default or not.
    exhaustive:
      default-signifies-exhaustive: false
      # A reason is also any code of a provider's. The others are not the ledger's vocabulary.
      ignore-types: ['events\.(Reason|EntityKind)$', '^reflect\.', '/(jetstream|sandbox|adapter|torture)\.']
    # A switch over events names them all, unless its default says that it picks out a few.
    gochecksumtype:
      default-signifies-exhaustive: true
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
          allow: [github.com/opledger/opledger/events/plainjson]
          deny: &nothing-else-of-ours
            - pkg: github.com/opledger/opledger
              desc: &see-table see the import table in docs/architecture.md
        aggregate:
          list-mode: strict
          files: ["**/aggregate/**", "!$test"]
          allow: [cmp, errors, fmt, iter, maps, slices, strings, time, github.com/opledger/opledger/events, github.com/opledger/opledger/aggregate/calls]
        streams-and-client:
          list-mode: lax
          files: ["**/streams/**", "**/client/**", "!$test"]
          allow: [github.com/opledger/opledger/events, github.com/opledger/opledger/streams/archive]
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
        ledger:
          list-mode: lax
          files: ["**/internal/ledger/**", "!$test"]
          deny:
            - {pkg: github.com/opledger/opledger/internal/engine, desc: *see-table}
            - {pkg: github.com/opledger/opledger/internal/reports, desc: *see-table}
            - {pkg: github.com/opledger/opledger/internal/api, desc: *see-table}
            - {pkg: github.com/opledger/opledger/internal/server, desc: *see-table}
        engine:
          list-mode: lax
          files: ["**/internal/engine/**", "!$test"]
          deny:
            - {pkg: github.com/opledger/opledger/internal/reports, desc: *see-table}
            - {pkg: github.com/opledger/opledger/internal/api, desc: *see-table}
            - {pkg: github.com/opledger/opledger/internal/server, desc: *see-table}
        reports:
          list-mode: lax
          files: ["**/internal/reports/**", "!$test"]
          deny:
            - {pkg: github.com/opledger/opledger/internal/api, desc: *see-table}
            - {pkg: github.com/opledger/opledger/internal/server, desc: *see-table}
        api:
          list-mode: lax
          files: ["**/internal/api/**", "!$test"]
          deny:
            - {pkg: github.com/opledger/opledger/internal/server, desc: *see-table}
        not-wiring:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/providers/internal/**"
            - "!**/internal/{config,cli,demo,drill}/**"
            - "!**/internal/server/*.go"
          deny:
            - {pkg: github.com/opledger/opledger/internal/config, desc: *see-table}
            - {pkg: github.com/opledger/opledger/internal/server, desc: *see-table}
            - {pkg: github.com/opledger/opledger/providers/adyen, desc: *see-table}
            - {pkg: github.com/opledger/opledger/providers/sandbox, desc: *see-table}
            - {pkg: github.com/opledger/opledger/providers/stripe, desc: *see-table}
        product:
          list-mode: lax
          files: ["!**/test/**", "!**/bench/**", "!$test"]
          deny:
            - {pkg: github.com/opledger/opledger/test, desc: *see-table}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
