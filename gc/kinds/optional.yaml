# Kinds that are watched only once a config names them, so that an upgrade deletes nothing new.
# They have the form of builtin.yaml. Every kind that ttlgc learns from now on belongs here.

- resource: sparkapplications.spark.apache.org
  kind: SparkApplication
  versions: [v1, v1beta1, v1alpha1]
  # Succeeded and Failed may be followed by a restart, so only the two closing states count. The
  # outcome is the state before them, in a history whose keys are numbers in strings.
  succeeded: >-
    cel.bind(closing, ["ResourceReleased", "TerminatedWithoutReleaseResources"],
      self.status.currentState.currentStateSummary in closing &&
      cel.bind(history, self.status.stateTransitionHistory,
        history.exists(step, history[step].currentStateSummary == "Succeeded" &&
          !history.exists(other, int(other) > int(step) && !(history[other].currentStateSummary in closing)))))
  failed: >-
    cel.bind(closing, ["ResourceReleased", "TerminatedWithoutReleaseResources"],
      self.status.currentState.currentStateSummary in closing &&
      cel.bind(history, self.status.stateTransitionHistory,
        history.exists(step, !(history[step].currentStateSummary in closing)) &&
        history.all(step, history[step].currentStateSummary != "Succeeded" ||
          history.exists(other, int(other) > int(step) && !(history[other].currentStateSummary in closing)))))
  # Resources that were retained are released later, in a transition that is not the application's end.
  finishedAt: >-
    cel.bind(history, self.status.stateTransitionHistory, coalesce(
      latest(history.filter(step, history[step].currentStateSummary == "TerminatedWithoutReleaseResources")
        .map(step, history[step].lastTransitionTime)),
      self.status.currentState.lastTransitionTime))
  # The default is -1, for none.
  ttlSeconds: >-
    cel.bind(millis, self.spec.applicationTolerations.ttlAfterStopMillis, millis >= 0 ? dyn((int(millis) + 999) / 1000) : null)
  # After the finish, the operator only removes the driver.
  disposablePods: true
  words:
    succeeded: its last attempt succeeded, and its operator has closed it
    failed: its last attempt did not succeed, and its operator has closed it
  rerun:
    longestName: 40
    drop:
      - spec.sparkConf[spark.app.id]
      - spec.sparkConf[spark.kubernetes.driver.pod.name]
      - spec.sparkConf[spark.kubernetes.executor.podNamePrefix]

- resource: buildruns.shipwright.io
  kind: BuildRun
  versions: [v1beta1, v1alpha1]
  shortNames: [br, brs]
  succeeded: condition("Succeeded")
  failed: self.status.conditions.exists(c, c.type == "Succeeded" && c.status == "False")
  # While the cancellation is under way, the condition has this reason and is Unknown.
  cancelled: self.status.conditions.exists(c, c.type == "Succeeded" && c.status == "False" && c.reason == "BuildRunCanceled")
  finishedAt: self.status.completionTime
  # The run's own retention comes before that of its Build.
  ttlSeconds: >-
    cel.bind(ttl, condition("Succeeded")
        ? coalesce(self.spec.retention.ttlAfterSucceeded, self.status.buildSpec.retention.ttlAfterSucceeded)
        : coalesce(self.spec.retention.ttlAfterFailed, self.status.buildSpec.retention.ttlAfterFailed),
      ttl == null ? null : dyn(duration(ttl).getSeconds()))
  podsStay: it is not known whether Shipwright's current releases leave a finished BuildRun alone once its Pod is gone
  words:
    succeeded: Shipwright marked it as succeeded
    failed: Shipwright marked it as failed
    cancelled: Shipwright stopped it on request
  rerun:
    marks: [build.shipwright.io/name, build.shipwright.io/generation]
    drop: [spec.state]
    cases:
      - when: self.spec.source.type == "Local" || self.spec.sources.exists(source, source.type == "LocalCopy")
        refuse: its source was uploaded from someone's machine, so a copy would wait for that

- resource: builds.build.openshift.io
  kind: Build
  versions: [v1]
  # status.cancelled only asks for a cancellation.
  succeeded: self.status.phase == "Complete"
  failed: self.status.phase == "Failed" || self.status.phase == "Error"
  cancelled: self.status.phase == "Cancelled"
  finishedAt: self.status.completionTimestamp
  disposablePods: true
  words:
    succeeded: OpenShift marked it Complete
    failed: OpenShift marked it Failed or Error
    cancelled: OpenShift marked it Cancelled
  rerun:
    cases:
      - refuse: OpenShift numbers a BuildConfig's builds and orders them itself; use `oc start-build`

- resource: daskjobs.kubernetes.dask.org
  kind: DaskJob
  versions: [v1]
  succeeded: self.status.jobStatus == "Successful"
  failed: self.status.jobStatus == "Failed"
  finishedAt: self.status.endTime
  # Its Pod is made once, at its creation.
  disposablePods: true
  words:
    succeeded: its operator marked it Successful
    failed: its operator marked it Failed
  rerun:
    cases:
      - refuse: the Service in its spec selects the scheduler by the job's name, so under a new name the workers would not find theirs

- resource: appwrappers.workload.codeflare.dev
  kind: AppWrapper
  versions: [v1beta2]
  # It is over once it has given up its quota. A failed one may first keep its Pods for debugging.
  succeeded: self.status.phase == "Succeeded" && !condition("QuotaReserved")
  failed: self.status.phase == "Failed" && !condition("QuotaReserved")
  finishedAt: latest(self.status.conditions.filter(c, c.type == "QuotaReserved").map(c, c.lastTransitionTime))
  # After the finish, the operator only removes what it wraps.
  disposablePods: true
  words:
    succeeded: its controller marked it Succeeded, and it has given up its quota
    failed: its controller marked it Failed, and it has given up its quota
  rerun:
    cases:
      - refuse: the objects that it wraps have names of their own, which would collide with those of the first run
