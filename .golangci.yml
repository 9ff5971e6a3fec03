version: "2"
linters:
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gochecknoinits
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # Each package names those of ours that it may import, so that imports keep running one way. A new package needs a rule.
    depguard:
      rules:
        argo:
          <<: &ours
            list-mode: lax
            deny: [{pkg: github.com/ttlgc/ttlgc/, desc: see the packages in docs/architecture.md}]
          files: ["**/gc/archive/internal/argo/*.go", "!$test"]
        store:
          <<: *ours
          files: ["**/gc/archive/internal/store/*.go", "!$test"]
        apierr:
          <<: *ours
          files: ["**/gc/internal/apierr/*.go", "!$test"]
        interned:
          <<: *ours
          files: ["**/gc/internal/interned/*.go", "!$test"]
        scratch:
          <<: *ours
          files: ["**/gc/internal/scratch/*.go", "!$test"]
        shorthash:
          <<: *ours
          files: ["**/gc/internal/shorthash/*.go", "!$test"]
        timers:
          <<: *ours
          files: ["**/gc/internal/timers/*.go", "!$test"]
        workqueue:
          <<: *ours
          files: ["**/gc/internal/workqueue/*.go", "!$test"]
        fieldpath:
          <<: *ours
          files: ["**/gc/kinds/fieldpath/*.go", "!$test"]
        kinds:
          <<: *ours
          files: ["**/gc/kinds/*.go", "!$test"]
          allow: [&fieldpath github.com/ttlgc/ttlgc/gc/kinds/fieldpath$]
        words:
          <<: *ours
          files: ["**/gc/words/*.go", "!$test"]
        metrics:
          <<: *ours
          files: ["**/metrics/*.go", "!$test"]
        census:
          <<: *ours
          files: ["**/gc/archive/internal/census/*.go", "!$test"]
          allow: [&argo github.com/ttlgc/ttlgc/gc/archive/internal/argo$]
        mask:
          <<: *ours
          files: ["**/gc/archive/mask/*.go", "!$test"]
          allow: [*argo]
        documents:
          <<: *ours
          files: ["**/gc/documents/*.go", "!$test"]
        yamlfile:
          <<: *ours
          files: ["**/gc/config/internal/yamlfile/*.go", "!$test"]
          allow: [&kinds github.com/ttlgc/ttlgc/gc/kinds$, &words github.com/ttlgc/ttlgc/gc/words$,
            &documents github.com/ttlgc/ttlgc/gc/documents$]
        ttl:
          <<: *ours
          files: ["**/gc/ttl/*.go", "!$test"]
          allow: [*kinds, *words]
        marks:
          <<: *ours
          files: ["**/gc/marks/*.go", "!$test"]
          allow: [*kinds, *words, &ttl github.com/ttlgc/ttlgc/gc/ttl$]
        config:
          <<: *ours
          files: ["**/gc/config/*.go", "!$test"]
          allow: [&shorthash github.com/ttlgc/ttlgc/gc/internal/shorthash$, *kinds, *words, *documents,
            &yamlfile github.com/ttlgc/ttlgc/gc/config/internal/yamlfile$, *ttl, &marks github.com/ttlgc/ttlgc/gc/marks$]
        team:
          <<: *ours
          files: ["**/gc/team/*.go", "!$test"]
          allow: [&interned github.com/ttlgc/ttlgc/gc/internal/interned$, *shorthash, *kinds, *words, *ttl, *marks,
            &config github.com/ttlgc/ttlgc/gc/config$]
        slim:
          <<: *ours
          files: ["**/gc/slim/*.go", "!$test"]
          allow: [*interned, *kinds, *words, *ttl, *marks, *config, &team github.com/ttlgc/ttlgc/gc/team$]
        tasks:
          <<: *ours
          files: ["**/gc/archive/tasks/*.go", "!$test"]
          allow: [*argo]
        budget:
          <<: *ours
          files: ["**/gc/archive/budget/*.go", "!$test"]
        record:
          <<: *ours
          files: ["**/gc/archive/record/*.go", "!$test"]
          allow: [&slim github.com/ttlgc/ttlgc/gc/slim$, &tasks github.com/ttlgc/ttlgc/gc/archive/tasks$]
        recordzip:
          <<: *ours
          files: ["**/gc/archive/internal/recordzip/*.go", "!$test"]
          allow: [&store github.com/ttlgc/ttlgc/gc/archive/internal/store$, &budget github.com/ttlgc/ttlgc/gc/archive/budget$,
            &record github.com/ttlgc/ttlgc/gc/archive/record$]
        segment:
          <<: *ours
          files: ["**/gc/archive/internal/segment/*.go", "!$test"]
        draft:
          <<: *ours
          files: ["**/gc/archive/draft/*.go", "!$test"]
          allow: [*store, &scratch github.com/ttlgc/ttlgc/gc/internal/scratch$, &census github.com/ttlgc/ttlgc/gc/archive/internal/census$,
            &mask github.com/ttlgc/ttlgc/gc/archive/mask$, *tasks, *record,
            &recordzip github.com/ttlgc/ttlgc/gc/archive/internal/recordzip$, &segment github.com/ttlgc/ttlgc/gc/archive/internal/segment$]
        archive:
          <<: *ours
          files: ["**/gc/archive/*.go", "!$test"]
          allow: [*store, *budget, *record, *recordzip, *segment, &draft github.com/ttlgc/ttlgc/gc/archive/draft$]
        informers:
          <<: *ours
          files: ["**/informers/*.go", "!$test"]
          allow: [*kinds, *marks]
        events:
          <<: *ours
          files: ["**/gc/internal/events/*.go", "!$test"]
          allow: [&apierr github.com/ttlgc/ttlgc/gc/internal/apierr$, &workqueue github.com/ttlgc/ttlgc/gc/internal/workqueue$, *marks,
            &informers github.com/ttlgc/ttlgc/informers$]
        feed:
          <<: *ours
          files: ["**/gc/internal/feed/*.go", "!$test"]
          allow: [*apierr, *informers]
        pacer:
          <<: *ours
          files: ["**/gc/internal/pacer/*.go", "!$test"]
          allow: [*apierr, &timers github.com/ttlgc/ttlgc/gc/internal/timers$, *informers]
        teamapi:
          <<: *ours
          files: ["**/gc/team/teamapi/*.go", "!$test"]
          allow: [*config, *team, *informers]
        grace:
          <<: *ours
          files: ["**/gc/grace/*.go", "!$test"]
          allow: [*shorthash, *words, *ttl, *marks, *config, *team, *slim]
        witness:
          <<: *ours
          files: ["**/gc/internal/witness/*.go", "!$test"]
          allow: [&metrics github.com/ttlgc/ttlgc/metrics$, *slim, *record, *informers]
        ranking:
          <<: *ours
          files: ["**/gc/ranking/*.go", "!$test"]
          allow: [*kinds, *slim]
        feedback:
          <<: *ours
          files: ["**/gc/feedback/*.go", "!$test"]
          allow: [*kinds, *words, *ttl, *marks, *config, *team, &grace github.com/ttlgc/ttlgc/gc/grace$]
        verdict:
          <<: *ours
          files: ["**/gc/verdict/*.go", "!$test"]
          allow: [*kinds, *words, *ttl, *marks, *config, *team, *slim, *grace, &ranking github.com/ttlgc/ttlgc/gc/ranking$]
        capture:
          <<: *ours
          files: ["**/gc/internal/capture/*.go", "!$test"]
          allow: [*apierr, *scratch, *timers, *kinds, *metrics, *mask, *slim, *record, *draft, &archive github.com/ttlgc/ttlgc/gc/archive$,
            *informers, &witness github.com/ttlgc/ttlgc/gc/internal/witness$, &verdict github.com/ttlgc/ttlgc/gc/verdict$]
        fixtures:
          <<: *ours
          files: ["**/gc/internal/fixtures/*.go", "!$test"]
          allow: [*config, *slim, *verdict]
        teams:
          <<: *ours
          files: ["**/gc/internal/teams/*.go", "!$test"]
          allow: [*apierr, *workqueue, *marks, *config, *team, *informers, &events github.com/ttlgc/ttlgc/gc/internal/events$,
            &feed github.com/ttlgc/ttlgc/gc/internal/feed$, &teamapi github.com/ttlgc/ttlgc/gc/team/teamapi$, *grace,
            &feedback github.com/ttlgc/ttlgc/gc/feedback$, *verdict]
        keyed:
          <<: *ours
          files: ["**/gc/internal/keyed/*.go", "!$test"]
        passes:
          <<: *ours
          files: ["**/gc/internal/passes/*.go", "!$test"]
        tracker:
          <<: *ours
          files: ["**/gc/internal/tracker/*.go", "!$test"]
          allow: [*timers, *workqueue, *kinds, *metrics, *ttl, *marks, *config, *team, *slim, *record, *archive, *informers, *events, *feed,
            *grace, *witness, *ranking, *verdict, &teams github.com/ttlgc/ttlgc/gc/internal/teams$,
            &keyed github.com/ttlgc/ttlgc/gc/internal/keyed$, &passes github.com/ttlgc/ttlgc/gc/internal/passes$]
        fresh:
          <<: *ours
          files: ["**/gc/internal/fresh/*.go", "!$test"]
          allow: [*team, *slim, *informers, *teamapi, *ranking, *verdict, &tracker github.com/ttlgc/ttlgc/gc/internal/tracker$]
        sweep:
          <<: *ours
          files: ["**/gc/internal/sweep/*.go", "!$test"]
          allow: [*kinds, *marks, *slim, *informers, &pacer github.com/ttlgc/ttlgc/gc/internal/pacer$, *verdict, *tracker]
        task:
          <<: *ours
          files: ["**/gc/internal/task/*.go", "!$test"]
          allow: [*pacer, *tracker]
        watches:
          <<: *ours
          files: ["**/gc/internal/watches/*.go", "!$test"]
          allow: [*apierr, *timers, *kinds, *metrics, *config, *team, *informers, *teamapi, *tracker]
        saver:
          <<: *ours
          files: ["**/gc/internal/saver/*.go", "!$test"]
          allow: [*apierr, *timers, *kinds, *metrics, *marks, *team, *record, *draft, *archive, *informers, *witness, *verdict,
            &capture github.com/ttlgc/ttlgc/gc/internal/capture$, *tracker, &fresh github.com/ttlgc/ttlgc/gc/internal/fresh$,
            &task github.com/ttlgc/ttlgc/gc/internal/task$]
        gc:
          <<: *ours
          files: ["**/gc/*.go", "!$test"]
          allow: [*apierr, *kinds, *metrics, *ttl, *marks, *config, *slim, *record, *informers, *events, *pacer, *grace, *verdict, *teams,
            *tracker, *fresh, &sweep github.com/ttlgc/ttlgc/gc/internal/sweep$, *task, &watches github.com/ttlgc/ttlgc/gc/internal/watches$,
            &saver github.com/ttlgc/ttlgc/gc/internal/saver$]
        escape:
          <<: *ours
          files: ["**/cmd/internal/escape/*.go", "!$test"]
        attempts:
          <<: *ours
          files: ["**/cmd/internal/attempts/*.go", "!$test"]
          allow: [*record]
        archiveapi:
          <<: *ours
          files: ["**/cmd/internal/archiveapi/*.go", "!$test"]
          allow: [*kinds, *budget, *record, *archive, *informers, &escape github.com/ttlgc/ttlgc/cmd/internal/escape$,
            &attempts github.com/ttlgc/ttlgc/cmd/internal/attempts$]
        status:
          <<: *ours
          files: ["**/cmd/internal/status/*.go", "!$test"]
          allow: [*kinds, *team, *grace]
        source:
          <<: *ours
          files: ["**/cmd/ttlgc/internal/source/*.go", "!$test"]
          allow: [*metrics, *marks, *config, *informers, *grace, &gc github.com/ttlgc/ttlgc/gc$,
            &status github.com/ttlgc/ttlgc/cmd/internal/status$]
        ttlgc:
          <<: *ours
          files: ["**/cmd/ttlgc/*.go", "!$test"]
          allow: [*kinds, *metrics, *mask, *ttl, *draft, *archive, *informers, *gc,
            &archiveapi github.com/ttlgc/ttlgc/cmd/internal/archiveapi$, &source github.com/ttlgc/ttlgc/cmd/ttlgc/internal/source$]
        cli:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/cli/*.go", "!$test"]
          allow: [*words, *documents, *ttl, *escape]
        cluster:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/cluster/*.go", "!$test"]
          allow: [*kinds, *words, *marks, *config, *slim, *informers, *grace, *verdict, *status,
            &cli github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cli$]
        records:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/records/*.go", "!$test"]
          allow: [*kinds, *record, *archive, *informers, *verdict, *archiveapi, *cli,
            &cluster github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster$]
        snapshot:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/snapshot/*.go", "!$test"]
          allow: [*kinds, *marks, *config, *team, *slim, *informers, *teamapi, *ranking, *feedback, *verdict, *cli, *cluster]
        wait:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/wait/*.go", "!$test"]
          allow: [*kinds, *informers, *verdict, *cli, *cluster]
        archivetest:
          <<: *ours
          files: ["**/gc/archive/archivetest/*.go", "!$test"]
          allow: [*scratch, *record, *draft]
        plugintest:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/plugintest/*.go", "!$test"]
          allow: [*config, *team, *record, *draft, *archive, *informers, *verdict, *cli, *cluster,
            &snapshot github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/snapshot$,
            &archivetest github.com/ttlgc/ttlgc/gc/archive/archivetest$]
        view:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/view/*.go", "!$test"]
          allow: [*kinds, *words, *ttl, *config, *verdict, *escape, *cli, *cluster, *snapshot]
        edit:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/edit/*.go", "!$test"]
          allow: [*kinds, *ttl, *marks, *config, *team, *slim, *informers, *feedback, *verdict, *cli, *cluster, *snapshot,
            &view github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/view$]
        history:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/history/*.go", "!$test"]
          allow: [*kinds, *ttl, *tasks, *record, *archive, *informers, *escape, *attempts, *cli, *cluster,
            &records github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/records$, *view]
        findings:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/report/findings/*.go", "!$test"]
          allow: [*words, *verdict]
        stuck:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/stuck/*.go", "!$test"]
          allow: [*kinds, *words, *ttl, *slim, &findings github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/findings$]
        inspect:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/inspect/*.go", "!$test"]
          allow: [*kinds, *ttl, *marks, *config, *team, *slim, *record, *informers, *verdict, *escape, *archiveapi, *status, *cli, *cluster,
            *records, *snapshot, *view, &history github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/history$, *findings,
            &stuck github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/stuck$]
        plan:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/plan/*.go", "!$test"]
          allow: [*ttl, *marks, *config, *team, *informers, *grace, *feedback, *verdict, *cli, *cluster, *snapshot, *view]
        logs:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/logs/*.go", "!$test"]
          allow: [*kinds, *words, *slim, *record, *archive, *informers, *verdict, *escape, *attempts, *cli, *cluster, *records]
        diff:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/diff/*.go", "!$test"]
          allow: [*kinds, *mask, *marks, *tasks, *record, *archive, *cli, *cluster, *records]
        forget:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/forget/*.go", "!$test"]
          allow: [*kinds, *marks, *record, *archive, *informers, *verdict, *cli, *cluster, *records, *view]
        rerun:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/rerun/*.go", "!$test"]
          allow: [*fieldpath, *kinds, *words, *mask, *marks, *config, *record, *informers, *escape, *cli, *cluster, *records]
        migrate:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/migrate/*.go", "!$test"]
          allow: [*kinds, *words, *documents, *ttl, *marks, *config, *team, *slim, *informers, *verdict, *escape, *cli, *cluster, *view,
            &edit github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/edit$]
        page:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/report/page/*.go", "!$test"]
          allow: [*words, *ttl, *escape, *findings]
        proposal:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/report/proposal/*.go", "!$test"]
          allow: [*kinds, *ttl, *config, *findings]
        report:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/internal/report/*.go", "!$test"]
          allow: [*kinds, *words, *ttl, *marks, *config, *team, *slim, *informers, *grace, *verdict, *cli, *cluster, *snapshot, *view,
            *findings, *stuck, &page github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/page$,
            &proposal github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report/proposal$]
        kubectl-ttl:
          <<: *ours
          files: ["**/cmd/kubectl-ttl/*.go", "!$test"]
          allow: [*escape, *cli, *cluster, &wait github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/wait$, *edit, *history,
            &inspect github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/inspect$, &plan github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plan$,
            &logs github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/logs$, &diff github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/diff$,
            &forget github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/forget$, &rerun github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/rerun$,
            &migrate github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/migrate$,
            &report github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/report$]
        expect:
          <<: *ours
          files: ["**/gc/expect/*.go", "!$test"]
        auditor:
          <<: *ours
          files: ["**/e2e/auditor/*.go"]
    lll:
      line-length: 140
      tab-width: 4
    misspell:
      ignore-rules: [cancelled, judgement]
    revive:
      rules:
        - name: context-as-argument
        - name: error-return
        - name: indent-error-flow
        - name: package-comments
        - name: unexported-return
        - name: unused-parameter
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/ttlgc/ttlgc]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
