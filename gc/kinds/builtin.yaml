# The built-in kinds. docs/kinds.md describes the form and the functions.
# Each has disposablePods, or else podsStay with the reason. Read the operator's source before you choose.
# Each also has words for its outcomes and its waitFor, which `kubectl ttl explain` prints in the place of the expressions.

- resource: jobs.batch
  kind: Job
  versions: [v1]
  # FailureTarget and SuccessCriteriaMet come earlier, while Pods may still run.
  succeeded: condition("Complete")
  failed: condition("Failed")
  finishedAt: conditionTime("Complete", "Failed")
  ttlSeconds: self.spec.ttlSecondsAfterFinished
  # Once it has finished, its controller returns before it looks at Pods.
  disposablePods: true
  words:
    succeeded: Kubernetes marked it Complete
    failed: Kubernetes marked it Failed
  rerun:
    # The hostname of an Indexed Job's Pod ends in its index.
    longestName: 57
    marks:
      - controller-uid
      - job-name
      - batch.kubernetes.io/controller-uid
      - batch.kubernetes.io/job-*
      - cronjob.kubernetes.io/instantiate
      - scaledjob.keda.sh/*
    drop: [spec.suspend]
    cases:
      - when: '!coalesce(self.spec.manualSelector, false)'
        drop:
          - spec.selector
          - spec.template.metadata.labels[controller-uid]
          - spec.template.metadata.labels[job-name]
          - spec.template.metadata.labels[batch.kubernetes.io/controller-uid]
          - spec.template.metadata.labels[batch.kubernetes.io/job-name]
      - when: '"jobset.sigs.k8s.io/jobset-name" in self.metadata.labels'
        refuse: it was a part of a JobSet, and its Pods would pass for that one's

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
  # The Pods that a Pod owns, such as a Spark driver's executors, were started by a process that has ended.
  disposablePods: true
  words:
    succeeded: Kubernetes marked it Succeeded
    failed: Kubernetes marked it Failed
  rerun:
    # Admission, the scheduler and the network's plugins write all of these, and will do so again.
    marks:
      - cni.projectcalico.org/podIP*
      - cni.projectcalico.org/containerID
      - k8s.v1.cni.cncf.io/network*-status
      - k8s.ovn.org/pod-networks
      - vpc.amazonaws.com/pod-eni
      - openshift.io/scc
      - kubernetes.io/limit-ranger
      - topology.kubernetes.io/*
      - kueue.x-k8s.io/managed
      - kueue.x-k8s.io/role-hash
    drop:
      - spec.nodeName
      - spec.ephemeralContainers
      - spec.priority
      - spec.preemptionPolicy
      - spec.overhead
      - spec.volumes[name=kube-api-access-*]
      - spec.*[*].volumeMounts[name=kube-api-access-*]
    cases:
      - when: self.metadata.annotations["scheduling.k8s.io/group-name"] == "podgroup-" + self.metadata.uid
        drop: ["metadata.annotations[scheduling.k8s.io/group-name]"]
      - when: self.spec.nodeName != "" && self.spec.volumes.exists(v, has(v.hostPath))
        warn: it mounts a path of its Node, and may now get another Node
      - when: self.metadata.ownerReferences.exists(owner, coalesce(owner.controller, false))
        refuse: a controller made it, and could take a copy for one of its own Pods
      - when: >-
          self.metadata.labels.exists(key, key in [
            "batch.kubernetes.io/controller-uid", "controller-uid", "pod-template-hash", "controller-revision-hash",
            "workflows.argoproj.io/workflow", "tekton.dev/taskRun", "volcano.sh/job-name", "training.kubeflow.org/job-name",
            "ray.io/cluster", "spark-role", "kueue.x-k8s.io/pod-group-name", "airflow-worker", "kubernetes_pod_operator"])
        refuse: its labels say that it was a part of a larger run, which could take a copy for one of its own Pods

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
  # Once it has finished, Volcano only removes Pods, whatever its policies.
  disposablePods: true
  words:
    succeeded: Volcano marked it Completed
    failed: Volcano marked it Failed
    cancelled: Volcano marked it Terminated
  # Each Pod that goes has it write these again.
  recounts: [succeeded, failed, pending, running, terminating, unknown, taskStatusCount, version]
  rerun:
    longestName: 40
    marks: [volcano.sh/createdByJob*]
    # The controller notes here the claim that it made for the first run.
    drop: ["spec.volumes[volumeClaim=*].volumeClaimName"]

- resource: jobsets.jobset.x-k8s.io
  kind: JobSet
  versions: [v1alpha2]
  # terminalState exists from JobSet 0.6.
  succeeded: self.status.terminalState == "Completed" || condition("Completed")
  failed: self.status.terminalState == "Failed" || condition("Failed")
  finishedAt: conditionTime("Completed", "Failed")
  ttlSeconds: self.spec.ttlSecondsAfterFinished
  # It goes by its Jobs' status, and not by Pods.
  disposablePods: true
  words:
    succeeded: its controller marked it Completed
    failed: its controller marked it Failed
  rerun:
    longestName: 30
    drop: [spec.suspend]
    cases:
      # The subdomain names a Service that selects the Pods of one JobSet. It defaults to the JobSet's name.
      - when: self.spec.network.subdomain == self.metadata.name
        drop: [spec.network.subdomain]
      - when: self.spec.network.subdomain != "" && self.spec.network.subdomain != self.metadata.name
        warn: its Pods cannot find each other while the first run's Service, which spec.network.subdomain names, is still there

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
  # After the finish, Argo only collects artifacts, with Pods that a WorkflowArtifactGCTask owns.
  disposablePods: true
  words:
    succeeded: Argo marked it Succeeded
    failed: Argo marked it Failed or Error
    cancelled: it was stopped or terminated
    waitFor: Argo has yet to copy it to its own archive
  rerun:
    # As with `argo resubmit`, controller-instanceid stays.
    marks:
      - workflows.argoproj.io/completed
      - workflows.argoproj.io/phase
      - workflows.argoproj.io/workflow-archiving-status
      - workflows.argoproj.io/creator*
      - workflows.argoproj.io/actor*
      - workflows.argoproj.io/action
      - workflows.argoproj.io/cron-workflow
      - workflows.argoproj.io/resubmitted-from-workflow
      - workflows.argoproj.io/pod-name-format
      - workflows.argoproj.io/last-seen-version
      - workflows.argoproj.io/trace-id
      - workflows.argoproj.io/span-id
    drop: [spec.shutdown, spec.suspend]
    cases:
      # Older releases terminate a Workflow so.
      - when: self.spec.activeDeadlineSeconds == 0
        drop: [spec.activeDeadlineSeconds]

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
  # After the finish, Tekton only cleans up and stops sidecars, and leaves the status alone.
  disposablePods: true
  words:
    succeeded: Tekton marked it as succeeded
    failed: Tekton marked it as failed or timed out
    cancelled: Tekton stopped it on request
  rerun:
    # With their marks, Chains would not sign the new run, and Results would file it as the first.
    marks:
      - tekton.dev/*SpanContext
      - pipeline.tekton.dev/release
      - triggers.tekton.dev/triggers-eventid
      - chains.tekton.dev/sign*
      - chains.tekton.dev/payload-*
      - chains.tekton.dev/cert-*
      - chains.tekton.dev/chain-*
      - chains.tekton.dev/retries
      - chains.tekton.dev/transparency
      - results.tekton.dev/result
      - results.tekton.dev/record
      - results.tekton.dev/log
      - results.tekton.dev/stored
      - results.tekton.dev/childReadyForDeletion
      - pruner.tekton.dev/historyLimitCheckProcessed
    # The annotations under tekton.dev are the user's, and steps may read them.
    drop: [spec.status, spec.statusMessage, "metadata.labels[tekton.dev/*]"]
    cases:
      - when: '"tekton.dev/pipelineRun" in self.metadata.labels'
        refuse: it was a part of a PipelineRun, which gave it its workspaces and parameters
      - when: '"pipelinesascode.tekton.dev/state" in self.metadata.labels'
        refuse: Pipelines as Code made it, with a Git token and a check that are that run's alone; comment /retest on the change instead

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
  # After the finish, the operator only cleans up, even if suspend changes.
  disposablePods: true
  words:
    succeeded: its operator marked it Succeeded
    failed: its operator marked it Failed
  rerun: &kubeflowRerun
    longestName: 48
    # With the same rendezvous ID, its workers would join those of the first run.
    drop: [spec.runPolicy.suspend, spec.elasticPolicy.rdzvId]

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
  # After the finish, the operator only cleans up, even if suspend changes.
  disposablePods: true
  words:
    succeeded: its operator marked it Succeeded
    failed: its operator marked it Failed, and has given up on it
  rerun: *kubeflowRerun

- {<<: *kubeflow, resource: mpijobs.kubeflow.org, kind: MPIJob}

- resource: trainjobs.trainer.kubeflow.org
  kind: TrainJob
  versions: [v1alpha1]
  succeeded: condition("Complete")
  failed: condition("Failed")
  finishedAt: conditionTime("Complete", "Failed")
  # It goes by its JobSet's status, and not by Pods.
  disposablePods: true
  words:
    succeeded: Kubeflow Trainer marked it Complete
    failed: Kubeflow Trainer marked it Failed
  rerun:
    longestName: 30
    marks: [kueue.x-k8s.io/trainjob-override-idx]
    drop: [spec.suspend, "spec.runtimePatches[manager=kueue.x-k8s.io/*]", "spec.runtimePatches[*].time"]

- resource: sparkapplications.sparkoperator.k8s.io
  kind: SparkApplication
  versions: [v1beta2]
  shortNames: [sparkapp]
  # SUCCEEDING, FAILING and SUBMISSION_FAILED may be retried, though terminationTime is set.
  succeeded: self.status.applicationState.state == "COMPLETED"
  failed: self.status.applicationState.state == "FAILED"
  finishedAt: coalesce(self.status.terminationTime, lastWrite())
  ttlSeconds: "self.spec.timeToLiveSeconds < 0 ? 0 : self.spec.timeToLiveSeconds"
  # After the finish, the operator stops reading the driver, and restartPolicy no longer applies.
  disposablePods: true
  words:
    succeeded: its operator marked it COMPLETED
    failed: its operator marked it FAILED
  rerun:
    longestName: 50
    marks: [sparkoperator.k8s.io/scheduled-app-name]
    # Fixed names would collide with the first run's Pods.
    drop:
      - spec.suspend
      - spec.driver.podName
      - spec.sparkConf[spark.app.id]
      - spec.sparkConf[spark.kubernetes.driver.pod.name]
      - spec.sparkConf[spark.kubernetes.executor.podNamePrefix]

- resource: rayjobs.ray.io
  kind: RayJob
  versions: [v1, v1alpha1]
  # jobStatus alone is FAILED during a retry. ttlSecondsAfterFinished defaults to 0 and times
  # the RayCluster's removal, not this object's.
  # KubeRay validates on every pass, so ValidationFailed can replace any state, and nothing leads out of it.
  # A job that had ended by then keeps its endTime, and so its outcome.
  succeeded: >-
    self.status.jobStatus == "SUCCEEDED" && (self.status.jobDeploymentStatus == "Complete" ||
      self.status.jobDeploymentStatus == "ValidationFailed" && coalesce(self.status.endTime) != null)
  failed: >-
    self.status.jobDeploymentStatus == "Failed" ||
    self.status.jobDeploymentStatus == "Complete" && self.status.jobStatus == "FAILED" ||
    self.status.jobDeploymentStatus == "ValidationFailed" &&
      (coalesce(self.status.endTime) == null || coalesce(self.status.jobStatus) != "SUCCEEDED")
  cancelled: >-
    self.status.jobStatus == "STOPPED" && (self.status.jobDeploymentStatus == "Complete" ||
      self.status.jobDeploymentStatus == "ValidationFailed" && coalesce(self.status.endTime) != null)
  # ValidationFailed comes with no time. It is the last write to the status, which no annotation moves.
  finishedAt: >-
    coalesce(self.status.endTime, self.status.jobDeploymentStatus != "ValidationFailed" ? null : coalesce(
      latest(self.metadata.managedFields.filter(write, coalesce(write.subresource) == "status").map(write, write.time)), lastWrite()))
  # After an invalid edit of a started job, KubeRay no longer follows it, but its cluster may still run it.
  waitFor: >-
    self.status.jobDeploymentStatus != "ValidationFailed" ||
    coalesce(self.status.rayClusterName) == null || coalesce(self.status.endTime) != null
  # This is about its submitter, which is not read after the finish.
  # A RayCluster replaces its Pods, but it never finishes, so they are not reached.
  disposablePods: true
  words:
    succeeded: Ray reported success, and KubeRay has closed it
    failed: its work failed, or KubeRay gave up on it or found its spec invalid
    cancelled: its work was stopped, and KubeRay has closed it
    waitFor: its spec became invalid after it had started, so its Ray cluster may still be running it
  rerun:
    longestName: 47
    marks: [ray.io/cronjob-name]
    # A cluster that has seen the ID would give the first run's result, and run nothing.
    drop: [spec.suspend, spec.jobId]
    cases:
      - when: self.spec.submissionMode == "InteractiveMode"
        refuse: its work was submitted from outside, so a copy would start a cluster and wait
      - when: >-
          self.spec.rayClusterSpec.gcsFaultToleranceOptions.externalStorageNamespace != "" ||
          "ray.io/external-storage-namespace" in self.metadata.annotations
        refuse: its cluster keeps its state under a fixed name in Redis, so a copy would take over the first run's
      - when: self.spec.rayClusterSpec.headGroupSpec.headService.metadata.name != ""
        warn: its head Service has a fixed name, which is taken while the first run's cluster is still there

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
  # Once it has finished, Kruise returns before it looks at Pods.
  disposablePods: true
  words:
    succeeded: OpenKruise marked it Complete, and no Pod failed
    failed: OpenKruise marked it Failed, or Complete with failed Pods
  rerun:
    drop: [spec.paused, "spec.template.metadata.labels[broadcastjob-*]"]
