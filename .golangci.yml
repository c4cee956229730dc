version: "2"
run:
  build-tags: [e2e, chaos, bench, conformance, embedagents]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, misspell, nilerr, nolintlint, revive, unconvert, usestdlibvars]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: plan is pure; pass the time in
    depguard:
      rules:
        plan-is-pure:
          files: ["${base-path}/plan/**", "!$test"]
          list-mode: lax
          allow: [net/netip, net/url, github.com/sealer-seed/sealer/plan]
          deny:
            - {pkg: github.com/sealer-seed/sealer, desc: plan imports nothing else here}
            - {pkg: os, desc: plan does no I/O}
            - {pkg: net, desc: plan does no I/O}
            - {pkg: syscall, desc: plan does no I/O}
            - {pkg: math/rand, desc: plan is deterministic}
            - {pkg: crypto/rand, desc: plan is deterministic}
        plan-types:
          files: ["${base-path}/plan/*.go"]
          list-mode: lax
          deny:
            - {pkg: github.com/sealer-seed/sealer/plan/fsm, desc: the shared types come first}
            - {pkg: github.com/sealer-seed/sealer/plan/planner, desc: the shared types come first}
        hosts-only-follow-plans:
          files: ["${base-path}/agent/**", "${base-path}/packaging/**", "${base-path}/providers/**", "${base-path}/transport/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: github.com/sealer-seed/sealer/plan/fsm, desc: only the leader and the seed know the replicated state}
            - {pkg: github.com/sealer-seed/sealer/plan/planner, desc: only the leader and the seed plan}
        packaging:
          files: ["${base-path}/packaging/**"]
          list-mode: lax
          allow: [github.com/sealer-seed/sealer/plan, github.com/sealer-seed/sealer/packaging, github.com/sealer-seed/sealer/internal]
          deny: [{pkg: github.com/sealer-seed/sealer, desc: packaging may import plan only}]
        transport:
          files: ["${base-path}/transport/**"]
          list-mode: lax
          allow: [github.com/sealer-seed/sealer/plan, github.com/sealer-seed/sealer/packaging, github.com/sealer-seed/sealer/transport, github.com/sealer-seed/sealer/internal]
          deny: [{pkg: github.com/sealer-seed/sealer, desc: transport may import plan and packaging only}]
        providers:
          files: ["${base-path}/providers/**", "!$test"]
          list-mode: lax
          allow: [github.com/sealer-seed/sealer/plan, github.com/sealer-seed/sealer/packaging, github.com/sealer-seed/sealer/providers, github.com/sealer-seed/sealer/internal]
          deny: [{pkg: github.com/sealer-seed/sealer, desc: providers may import plan and packaging only}]
        coordinator:
          files: ["${base-path}/coordinator/**"]
          list-mode: lax
          deny:
            - {pkg: github.com/sealer-seed/sealer/agent, desc: the coordinator knows hosts only through their reports}
            - {pkg: github.com/sealer-seed/sealer/providers, desc: the agent's command passes the cloud in}
            - {pkg: github.com/sealer-seed/sealer/test, desc: product code never imports the lab}
        agent:
          # The simulation runs the leader's tasks beside the hosts' steps.
          files: ["${base-path}/agent/**", "!${base-path}/agent/internal/simulation/**"]
          list-mode: lax
          allow: [github.com/sealer-seed/sealer/plan, github.com/sealer-seed/sealer/packaging, github.com/sealer-seed/sealer/transport, github.com/sealer-seed/sealer/agent, github.com/sealer-seed/sealer/internal]
          deny: [{pkg: github.com/sealer-seed/sealer, desc: "agent may import plan, packaging and transport only"}]
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^plan/
formatters:
  enable: [gofmt, golines]
  settings:
    golines: {max-len: 140, tab-len: 1, reformat-tags: false}
