# Objects of every kind, in each state that their controllers leave them in.
# Each state is merged into base, with $END as the finish time. `is` gives the outcome that
# ttlgc must see, or `unfinished`, or the reason for which it must keep the object.
# A state named after an outcome is the plain way to reach it.

- id: Job
  base:
    apiVersion: batch/v1
    kind: Job
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: example.com/task}]}}}
  states:
    running: {is: unfinished, status: {startTime: $START, active: 1}}
    succeeded:
      status:
        startTime: $START
        completionTime: $END
        succeeded: 1
        conditions:
          - {type: SuccessCriteriaMet, status: "True", lastTransitionTime: $END}
          - {type: Complete, status: "True", lastTransitionTime: $END}
    failed:
      status:
        startTime: $START
        failed: 1
        conditions:
          - {type: FailureTarget, status: "True", lastTransitionTime: $START}
          - {type: Failed, status: "True", reason: BackoffLimitExceeded, lastTransitionTime: $END}
    failure-target: {is: unfinished, status: {startTime: $START, failed: 7, conditions: [{type: FailureTarget, status: "True", lastTransitionTime: $END}]}}
    criteria-met: {is: unfinished, status: {startTime: $START, succeeded: 1, conditions: [{type: SuccessCriteriaMet, status: "True", lastTransitionTime: $END}]}}
    suspended: {is: unfinished, spec: {suspend: true}, status: {conditions: [{type: Suspended, status: "True", lastTransitionTime: $END}]}}
    failed-is-false: {is: unfinished, status: {startTime: $START, conditions: [{type: Failed, status: "False", lastTransitionTime: $END}]}}
    no-time: {is: no-finish-time, status: {startTime: $START, conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]}}

- id: Pod
  base:
    apiVersion: v1
    kind: Pod
    spec: {restartPolicy: Never, containers: [{name: main, image: example.com/task}]}
  states:
    running: {is: unfinished, status: {phase: Running, containerStatuses: [&exited {name: main, image: i, imageID: i, ready: false, restartCount: 0, state: {terminated: {exitCode: 0, finishedAt: $END}}}]}}
    succeeded: {status: {phase: Succeeded, containerStatuses: [*exited]}}
    failed: {status: {phase: Failed, containerStatuses: [*exited]}}
    evicted: {is: failed, status: {phase: Failed, reason: Evicted, conditions: [{type: Ready, status: "False", lastTransitionTime: $START}]}}
    unknown: {is: unfinished, status: {phase: Unknown, containerStatuses: [*exited]}}
    mirror: {is: replica, metadata: {annotations: {kubernetes.io/config.mirror: abc}}, spec: {nodeName: node}, status: {phase: Succeeded, containerStatuses: [*exited]}}

- id: VolcanoJob
  crd: batch.volcano.sh_jobs.yaml
  base: {apiVersion: batch.volcano.sh/v1alpha1, kind: Job, spec: {}}
  states:
    running: {is: unfinished, status: {state: {phase: Running, lastTransitionTime: $END}}}
    succeeded: {status: {state: {phase: Completed, lastTransitionTime: $END}, conditions: [{status: Completed, lastTransitionTime: $END}]}}
    failed: {status: {state: {phase: Failed, lastTransitionTime: $END}}}
    cancelled: {status: {state: {phase: Terminated, lastTransitionTime: $END}}}
    aborted: {is: unfinished, status: {state: {phase: Aborted, lastTransitionTime: $END}}}
    completing: {is: unfinished, status: {state: {phase: Completing, lastTransitionTime: $END}}}
    terminating: {is: unfinished, status: {state: {phase: Terminating, lastTransitionTime: $END}}}
    restarting: {is: unfinished, status: {state: {phase: Restarting, lastTransitionTime: $END}}}
    no-time: {is: no-finish-time, status: {state: {phase: Completed}}}

- id: JobSet
  crd: jobset.x-k8s.io_jobsets.yaml
  base: {apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, spec: {}}
  states:
    running: {is: unfinished, status: {restarts: 0}}
    succeeded: {status: {terminalState: Completed, conditions: [&condition {type: Completed, status: "True", reason: R, message: m, lastTransitionTime: $END}]}}
    failed: {status: {terminalState: Failed, conditions: [{<<: *condition, type: Failed}]}}
    older-version: {is: succeeded, status: {conditions: [*condition]}}
    suspended: {is: unfinished, status: {conditions: [{<<: *condition, type: Suspended}]}}
    started: {is: unfinished, status: {conditions: [{<<: *condition, type: StartupPolicyCompleted}, {<<: *condition, type: RestartingJobSet}]}}
    no-time: {is: no-finish-time, status: {terminalState: Completed}}

- id: Workflow
  crd: argoproj.io_workflows.yaml
  noStatusSubresource: true
  base: {apiVersion: argoproj.io/v1alpha1, kind: Workflow, spec: {entrypoint: main}}
  states:
    running: {is: unfinished, status: {phase: Running, finishedAt: null}}
    succeeded: {metadata: &completed {labels: {workflows.argoproj.io/completed: "true"}}, status: {phase: Succeeded, finishedAt: $END}}
    failed: {metadata: *completed, status: {phase: Failed, finishedAt: $END}}
    cancelled: {metadata: *completed, spec: {shutdown: Stop}, status: {phase: Failed, finishedAt: $END}}
    error: {is: failed, metadata: *completed, status: {phase: Error, finishedAt: $END}}
    phase-before-label: {is: unfinished, status: {phase: Succeeded, finishedAt: $END}}
    stopping: {is: unfinished, spec: {shutdown: Stop}, status: {phase: Running}}
    archiving:
      is: gate
      metadata: {labels: {workflows.argoproj.io/completed: "true", workflows.argoproj.io/workflow-archiving-status: Pending}}
      status: {phase: Succeeded, finishedAt: $END}
    no-time: {is: no-finish-time, metadata: *completed, status: {phase: Succeeded, finishedAt: null}}

- id: PipelineRun
  crd: tekton.dev_pipelineruns.yaml
  base: {apiVersion: tekton.dev/v1, kind: PipelineRun, spec: {}}
  states:
    running: {is: unfinished, status: {conditions: [&tekton {type: Succeeded, status: Unknown, reason: Running, lastTransitionTime: $END}]}}
    succeeded: {status: {completionTime: $END, conditions: [{<<: *tekton, status: "True", reason: Completed}]}}
    failed: {status: {conditions: [{<<: *tekton, status: "False", reason: PipelineRunTimeout}]}}
    cancelled: {status: {completionTime: $END, conditions: [{<<: *tekton, status: "False", reason: Cancelled}]}}
    running-finally: {is: unfinished, spec: {status: CancelledRunFinally}, status: {conditions: [{<<: *tekton, reason: CancelledRunningFinally}]}}
    cancel-requested: {is: unfinished, spec: {status: Cancelled}, status: {conditions: [{<<: *tekton, reason: PipelineRunCouldntCancel}]}}

- id: TaskRun
  crd: tekton.dev_taskruns.yaml
  base: {apiVersion: tekton.dev/v1, kind: TaskRun, spec: {}, status: {podName: pod}}
  states:
    running: {is: unfinished, status: {conditions: [*tekton]}}
    succeeded: {status: {completionTime: $END, conditions: [{<<: *tekton, status: "True", reason: Succeeded}]}}
    failed: {status: {completionTime: $END, conditions: [{type: Succeeded, status: "False"}]}}
    cancelled: {status: {completionTime: $END, conditions: [{<<: *tekton, status: "False", reason: TaskRunCancelled}]}}
    to-be-retried: {is: unfinished, status: {completionTime: $END, conditions: [{<<: *tekton, reason: ToBeRetried}]}}

- id: PyTorchJob
  crd: kubeflow.org_pytorchjobs.yaml
  base: {apiVersion: kubeflow.org/v1, kind: PyTorchJob, spec: {pytorchReplicaSpecs: {}}}
  states: &kubeflow
    running: {is: unfinished, status: {conditions: [{<<: *condition, type: Created}, {<<: *condition, type: Running}]}}
    succeeded: {status: {completionTime: $END, conditions: [{<<: *condition, type: Created}, {<<: *condition, type: Succeeded}]}}
    failed: {status: {completionTime: $END, conditions: [{<<: *condition, type: Failed}]}}
    evicted: {is: failed, status: {conditions: [{<<: *condition, type: Failed, reason: MPIJobEvicted}]}}
    restarting: {is: unfinished, status: {conditions: [{<<: *condition, type: Running, status: "False"}, {<<: *condition, type: Restarting}]}}
    suspended: {is: unfinished, status: {conditions: [{<<: *condition, type: Suspended}]}}
- {id: TFJob, crd: kubeflow.org_tfjobs.yaml, states: *kubeflow, base: {apiVersion: kubeflow.org/v1, kind: TFJob, spec: {tfReplicaSpecs: {}}}}
- {id: XGBoostJob, crd: kubeflow.org_xgboostjobs.yaml, states: *kubeflow, base: {apiVersion: kubeflow.org/v1, kind: XGBoostJob, spec: {xgbReplicaSpecs: {}}}}
- {id: PaddleJob, crd: kubeflow.org_paddlejobs.yaml, states: *kubeflow, base: {apiVersion: kubeflow.org/v1, kind: PaddleJob, spec: {paddleReplicaSpecs: {}}}}
- {id: JAXJob, crd: kubeflow.org_jaxjobs.yaml, states: *kubeflow, base: {apiVersion: kubeflow.org/v1, kind: JAXJob, spec: {jaxReplicaSpecs: {}}}}
- {id: MPIJobV1, crd: kubeflow.org_mpijobs.v1.yaml, states: *kubeflow, base: {apiVersion: kubeflow.org/v1, kind: MPIJob, spec: {mpiReplicaSpecs: {}}}}

- id: MPIJobV2
  crd: kubeflow.org_mpijobs.v2beta1.yaml
  base: {apiVersion: kubeflow.org/v2beta1, kind: MPIJob, spec: {mpiReplicaSpecs: {}, runPolicy: {ttlSecondsAfterFinished: 0}}}
  states:
    succeeded: {status: {completionTime: $END, conditions: [{<<: *condition, type: Failed, status: "False"}, {<<: *condition, type: Succeeded}]}}
    failed: {status: {completionTime: $END, conditions: [{<<: *condition, type: Failed}]}}
    evicted: {is: unfinished, status: {conditions: [{<<: *condition, type: Failed, reason: MPIJobEvicted}]}}
    suspended: {is: unfinished, status: {conditions: [{<<: *condition, type: Suspended}]}}

- id: TrainJob
  crd: trainer.kubeflow.org_trainjobs.yaml
  base: {apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, spec: {runtimeRef: {name: torch}}}
  states:
    succeeded: {status: {conditions: [{<<: *condition, type: Complete}]}}
    failed: {status: {conditions: [{<<: *condition, type: Failed}]}}
    suspended: {is: unfinished, status: {conditions: [{<<: *condition, type: Suspended}]}}

- id: SparkApplication
  crd: sparkoperator.k8s.io_sparkapplications.yaml
  base:
    apiVersion: sparkoperator.k8s.io/v1beta2
    kind: SparkApplication
    spec: {type: Scala, sparkVersion: "4.0", mainApplicationFile: app.jar, driver: {}, executor: {}}
    status: {driverInfo: {}}
  states:
    succeeded: {status: {terminationTime: $END, applicationState: {state: COMPLETED}}}
    failed: {status: {terminationTime: $END, applicationState: {state: FAILED}}}
    last-write: {is: failed, status: {terminationTime: null, applicationState: {state: FAILED}}}
    succeeding: {is: unfinished, status: {terminationTime: $END, applicationState: {state: SUCCEEDING}}}
    failing: {is: unfinished, status: {terminationTime: $END, applicationState: {state: FAILING}}}
    submission-failed: {is: unfinished, status: {applicationState: {state: SUBMISSION_FAILED}}}
    pending-rerun: {is: unfinished, status: {terminationTime: $END, applicationState: {state: PENDING_RERUN}}}
    suspended: {is: unfinished, status: {applicationState: {state: SUSPENDED}}}

- id: RayJob
  crd: ray.io_rayjobs.yaml
  base: {apiVersion: ray.io/v1, kind: RayJob, spec: {ttlSecondsAfterFinished: 0}}
  states:
    succeeded: {status: {endTime: $END, jobDeploymentStatus: Complete, jobStatus: SUCCEEDED}}
    failed: {status: {endTime: $END, jobDeploymentStatus: Failed, jobStatus: RUNNING}}
    cancelled: {status: {endTime: $END, jobDeploymentStatus: Complete, jobStatus: STOPPED}}
    complete-but-failed: {is: failed, status: {endTime: $END, jobDeploymentStatus: Complete, jobStatus: FAILED}}
    retrying: {is: unfinished, status: {endTime: $END, jobDeploymentStatus: Retrying, jobStatus: FAILED}}
    still-running: {is: unfinished, status: {jobDeploymentStatus: Running, jobStatus: SUCCEEDED}}
    validation-failed: {is: failed, status: {jobDeploymentStatus: ValidationFailed}}
    invalid-while-running: {is: gate, status: {jobDeploymentStatus: ValidationFailed, jobStatus: RUNNING, rayClusterName: cluster}}
    suspended: {is: unfinished, status: {jobDeploymentStatus: Suspended, jobStatus: STOPPED}}
    no-time: {is: no-finish-time, status: {jobDeploymentStatus: Complete, jobStatus: SUCCEEDED}}

- id: BroadcastJob
  crd: apps.kruise.io_broadcastjobs.yaml
  base: {apiVersion: apps.kruise.io/v1beta1, kind: BroadcastJob, spec: {template: {}}}
  states:
    succeeded: {status: {completionTime: $END, failed: 0, conditions: [{<<: *condition, type: Complete}]}}
    failed: {status: {completionTime: $END, conditions: [{<<: *condition, type: Failed}]}}
    complete-with-failures: {is: failed, status: {completionTime: $END, failed: 2, conditions: [{<<: *condition, type: Complete}]}}
    never: {is: unfinished, spec: {completionPolicy: {type: Never}}, status: {completionTime: $END, conditions: [{<<: *condition, type: Failed}]}}
    paused: {is: unfinished, status: {phase: paused}}

# These are watched only once a config names them.

- id: ApacheSpark
  optional: true
  base: {apiVersion: spark.apache.org/v1, kind: SparkApplication, spec: {}}
  states:
    succeeded:
      status:
        currentState: &released {currentStateSummary: ResourceReleased, lastTransitionTime: $END}
        stateTransitionHistory: {"9": &sparkFailed {currentStateSummary: Failed, lastTransitionTime: $START}, "10": &sparkSucceeded {currentStateSummary: Succeeded, lastTransitionTime: $START}, "11": *released}
    failed: {status: {currentState: *released, stateTransitionHistory: {"0": {currentStateSummary: DriverStartTimedOut}, "1": *released}}}
    failed-after-a-success: {is: failed, status: {currentState: *released, stateTransitionHistory: {"9": *sparkSucceeded, "10": *sparkFailed, "11": *released}}}
    retained:
      is: succeeded
      status:
        currentState: &retained {<<: *released, currentStateSummary: TerminatedWithoutReleaseResources}
        stateTransitionHistory: {"0": *sparkSucceeded, "1": *retained}
    may-restart: {is: unfinished, status: {currentState: *sparkFailed, stateTransitionHistory: {"0": *sparkFailed}}}
    no-history: {is: unfinished, status: {currentState: *released}}

- id: BuildRun
  optional: true
  base: {apiVersion: shipwright.io/v1beta1, kind: BuildRun, spec: {}}
  states:
    succeeded: {status: {completionTime: $END, conditions: [{<<: *condition, type: Succeeded}]}}
    failed: {status: {completionTime: $END, conditions: [{<<: *condition, type: Succeeded, status: "False", reason: BuildRunTimeout}]}}
    cancelled: {status: {completionTime: $END, conditions: [{<<: *condition, type: Succeeded, status: "False", reason: BuildRunCanceled}]}}
    cancelling: {is: unfinished, status: {conditions: [{<<: *condition, type: Succeeded, status: Unknown, reason: BuildRunCanceled}]}}
    no-time: {is: no-finish-time, status: {conditions: [{<<: *condition, type: Succeeded}]}}

- id: Build
  optional: true
  base: {apiVersion: build.openshift.io/v1, kind: Build, spec: {}}
  states:
    succeeded: {status: {phase: Complete, completionTimestamp: $END}}
    failed: {status: {phase: Failed, completionTimestamp: $END}}
    error: {is: failed, status: {phase: Error, completionTimestamp: $END}}
    cancelled: {status: {phase: Cancelled, cancelled: true, completionTimestamp: $END}}
    cancelling: {is: unfinished, status: {phase: Running, cancelled: true}}

- id: DaskJob
  optional: true
  base: {apiVersion: kubernetes.dask.org/v1, kind: DaskJob, spec: {}}
  states:
    succeeded: {status: {jobStatus: Successful, endTime: $END}}
    failed: {status: {jobStatus: Failed, endTime: $END}}
    running: {is: unfinished, status: {jobStatus: Running, startTime: $START}}

- id: AppWrapper
  optional: true
  base: {apiVersion: workload.codeflare.dev/v1beta2, kind: AppWrapper, spec: {}}
  states:
    succeeded: {status: {phase: Succeeded, conditions: [&noQuota {<<: *condition, type: QuotaReserved, status: "False"}]}}
    failed: {status: {phase: Failed, conditions: [*noQuota]}}
    being-debugged: {is: unfinished, status: {phase: Failed, conditions: [{<<: *noQuota, status: "True"}]}}
    suspended: {is: unfinished, status: {phase: Suspended, conditions: [*noQuota]}}
    no-time: {is: no-finish-time, status: {phase: Succeeded}}

# The rest are not built in.

- id: ClusterExtension
  crd: olm.operatorframework.io_clusterextensions.yaml
  custom: true
  clusterScoped: true
  base:
    apiVersion: olm.operatorframework.io/v1
    kind: ClusterExtension
    spec: {namespace: operators, serviceAccount: {name: installer}, source: {sourceType: Catalog, catalog: {packageName: example}}}
  states:
    failed: {status: &dead {conditions: [&blocked {<<: *condition, type: Progressing, status: "False", reason: Blocked, observedGeneration: 1}]}}
    healthy:
      is: unfinished
      status: {install: &install {bundle: {name: example, version: 1.0.0}}, conditions: [{<<: *blocked, status: "True", reason: Succeeded}, &installed {<<: *condition, type: Installed}]}
    blocked-upgrade: {is: unfinished, status: {install: *install, conditions: [*blocked, *installed]}}
    blocked-and-unhealthy: {is: unfinished, status: {install: *install, conditions: [*blocked, {<<: *installed, status: "False"}]}}
    retrying: {is: unfinished, status: {conditions: [{<<: *blocked, status: "True", reason: Retrying}, {<<: *installed, status: "False"}]}}
    older-generation: {is: unfinished, status: {conditions: [{<<: *blocked, observedGeneration: 0}]}}
    paused: {is: unfinished, spec: {paused: true}, status: *dead}

- id: Backup
  custom: true
  base: {apiVersion: example.com/v1, kind: Backup, spec: {}}
  states: &own
    running: {is: unfinished, status: {phase: Copying}}
    succeeded: {status: {phase: Done, conditions: [{<<: *condition, type: Done}]}}
    failed: {status: {conditions: [{<<: *condition, type: Failed}]}}
    malformed: {is: error, status: {phase: Done, conditions: broken}}
- {id: Scan, custom: true, clusterScoped: true, noStatusSubresource: true, states: *own, base: {apiVersion: example.com/v1, kind: Scan, spec: {}}}
