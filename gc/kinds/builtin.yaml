# The built-in kinds. docs/kinds.md describes the form and the functions.

- resource: jobs.batch
  kind: Job
  versions: [v1]
  # FailureTarget and SuccessCriteriaMet come earlier, while Pods may still run.
  succeeded: condition("Complete")
  failed: condition("Failed")
  finishedAt: conditionTime("Complete", "Failed")
  ttlSeconds: self.spec.ttlSecondsAfterFinished

- resource: pods
  kind: Pod
  versions: [v1]
  shortNames: [po]
  succeeded: self.status.phase == "Succeeded"
  failed: self.status.phase == "Failed"
  # A Pod has no finish field. If a container lacks a finish time, as after an eviction,
  # the other times can be far older than the end, so the last write counts too.
  finishedAt: >-
    cel.bind(ends, self.status.?containerStatuses.orValue([]).map(c, latest(c.state.terminated.finishedAt)),
      latest(
        ends,
        self.status.initContainerStatuses.map(c, latest(c.state.terminated.finishedAt)),
        self.status.ephemeralContainerStatuses.map(c, latest(c.state.terminated.finishedAt)),
        self.status.conditions.map(c, latest(c.lastTransitionTime)),
        size(ends) > 0 && ends.all(end, end != null) ? dyn(null) : lastWrite()))

- resource: jobs.batch.volcano.sh
  kind: Job
  versions: [v1alpha1]
  shortNames: [vcjob, vj]
  # Aborted is a pause: `vcctl job resume` starts the job again.
  succeeded: self.status.state.phase == "Completed"
  failed: self.status.state.phase == "Failed"
  cancelled: self.status.state.phase == "Terminated"
  finishedAt: self.status.state.lastTransitionTime
  ttlSeconds: self.spec.ttlSecondsAfterFinished

- resource: jobsets.jobset.x-k8s.io
  kind: JobSet
  versions: [v1alpha2]
  # terminalState exists from JobSet 0.6.
  succeeded: self.status.terminalState == "Completed" || condition("Completed")
  failed: self.status.terminalState == "Failed" || condition("Failed")
  finishedAt: conditionTime("Completed", "Failed")
  ttlSeconds: self.spec.ttlSecondsAfterFinished

- resource: workflows.argoproj.io
  kind: Workflow
  versions: [v1alpha1]
  shortNames: [wf]
  # Older controllers set the phase while daemon steps still run; the label comes last.
  succeeded: >-
    self.status.phase == "Succeeded" &&
    self.metadata.labels["workflows.argoproj.io/completed"] == "true"
  failed: >-
    self.status.phase in ["Failed", "Error"] &&
    self.metadata.labels["workflows.argoproj.io/completed"] == "true"
  cancelled: >-
    self.status.phase == "Failed" && self.spec.shutdown in ["Stop", "Terminate"] &&
    self.metadata.labels["workflows.argoproj.io/completed"] == "true"
  finishedAt: self.status.finishedAt
  # As in Argo: one strategy is taken whole, and phase Error ignores secondsAfterFailure.
  ttlSeconds: >-
    cel.bind(strategy, coalesce(self.spec.ttlStrategy, self.status.storedWorkflowTemplateSpec.ttlStrategy),
      coalesce(
        self.status.phase == "Succeeded" ? strategy.secondsAfterSuccess : null,
        self.status.phase == "Failed" ? strategy.secondsAfterFailure : null,
        strategy.secondsAfterCompletion))
  # Deleting before the archive is written loses the record.
  waitFor: coalesce(self.metadata.labels["workflows.argoproj.io/workflow-archiving-status"]) != "Pending"
  scratchVolumes: true

- &tekton
  resource: pipelineruns.tekton.dev
  kind: PipelineRun
  versions: [v1, v1beta1]
  shortNames: [pr, prs]
  # One condition carries the outcome: Unknown while running, False for a failure.
  succeeded: condition("Succeeded")
  failed: self.status.conditions.exists(c, c.type == "Succeeded" && c.status == "False")
  cancelled: >-
    self.status.conditions.exists(c, c.type == "Succeeded" && c.status == "False" &&
      c.reason in ["Cancelled", "PipelineRunCancelled", "TaskRunCancelled"])
  finishedAt: >-
    coalesce(self.status.completionTime,
      self.status.conditions.filter(c, c.type == "Succeeded")[0].lastTransitionTime)
  scratchVolumes: true

- <<: *tekton
  resource: taskruns.tekton.dev
  kind: TaskRun
  shortNames: [tr, trs]

- &kubeflow
  resource: pytorchjobs.kubeflow.org
  kind: PyTorchJob
  versions: [v1]
  succeeded: condition("Succeeded")
  failed: condition("Failed")
  # An evicted v1 MPIJob is over, yet has no completionTime.
  finishedAt: coalesce(self.status.completionTime, conditionTime("Succeeded", "Failed"))
  # The operator ignores its TTL while the job is suspended.
  ttlSeconds: "coalesce(self.spec.runPolicy.suspend, false) ? null : self.spec.runPolicy.ttlSecondsAfterFinished"

- {<<: *kubeflow, resource: tfjobs.kubeflow.org, kind: TFJob}
- {<<: *kubeflow, resource: xgboostjobs.kubeflow.org, kind: XGBoostJob}
- {<<: *kubeflow, resource: paddlejobs.kubeflow.org, kind: PaddleJob}
- {<<: *kubeflow, resource: jaxjobs.kubeflow.org, kind: JAXJob}

- resource: mpijobs.kubeflow.org
  kind: MPIJob
  versions: [v2beta1]
  # Another operator than v1's. An evicted worker sets Failed with no completionTime, and the
  # job may still succeed. Its ttlSecondsAfterFinished is for the launcher Job alone.
  succeeded: condition("Succeeded") && self.status.completionTime != null
  failed: condition("Failed") && self.status.completionTime != null
  finishedAt: self.status.completionTime

- {<<: *kubeflow, resource: mpijobs.kubeflow.org, kind: MPIJob}

- resource: trainjobs.trainer.kubeflow.org
  kind: TrainJob
  versions: [v1alpha1]
  succeeded: condition("Complete")
  failed: condition("Failed")
  finishedAt: conditionTime("Complete", "Failed")

- resource: sparkapplications.sparkoperator.k8s.io
  kind: SparkApplication
  versions: [v1beta2]
  shortNames: [sparkapp]
  # SUCCEEDING, FAILING and SUBMISSION_FAILED may be retried, though terminationTime is set.
  succeeded: self.status.applicationState.state == "COMPLETED"
  failed: self.status.applicationState.state == "FAILED"
  finishedAt: coalesce(self.status.terminationTime, lastWrite())
  ttlSeconds: "self.spec.timeToLiveSeconds < 0 ? 0 : self.spec.timeToLiveSeconds"

- resource: rayjobs.ray.io
  kind: RayJob
  versions: [v1, v1alpha1]
  # jobStatus alone is FAILED during a retry. ttlSecondsAfterFinished defaults to 0 and times
  # the RayCluster's removal, not this object's.
  succeeded: self.status.jobDeploymentStatus == "Complete" && self.status.jobStatus == "SUCCEEDED"
  failed: >-
    self.status.jobDeploymentStatus == "Failed" ||
    self.status.jobDeploymentStatus == "Complete" && self.status.jobStatus == "FAILED"
  cancelled: self.status.jobDeploymentStatus == "Complete" && self.status.jobStatus == "STOPPED"
  finishedAt: self.status.endTime

- resource: broadcastjobs.apps.kruise.io
  kind: BroadcastJob
  versions: [v1beta1, v1alpha1]
  shortNames: [bcj]
  # A job of policy Never waits for new nodes. Complete is set however many Pods failed.
  succeeded: coalesce(self.spec.completionPolicy.type) != "Never" && condition("Complete")
  failed: >-
    coalesce(self.spec.completionPolicy.type) != "Never" &&
    (condition("Failed") || condition("Complete") && self.status.failed > 0)
  finishedAt: self.status.completionTime
  ttlSeconds: self.spec.completionPolicy.ttlSecondsAfterFinished
