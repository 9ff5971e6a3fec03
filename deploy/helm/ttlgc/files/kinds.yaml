# Generated from gc/kinds by `make generate`. Do not edit.
kinds:
  - {resource: jobs.batch, kind: Job}
  - {resource: pods, kind: Pod, shortNames: [po]}
  - {resource: jobs.batch.volcano.sh, kind: Job, shortNames: [vcjob, vj]}
  - {resource: jobsets.jobset.x-k8s.io, kind: JobSet}
  - {resource: workflows.argoproj.io, kind: Workflow, shortNames: [wf]}
  - {resource: pipelineruns.tekton.dev, kind: PipelineRun, shortNames: [pr, prs]}
  - {resource: taskruns.tekton.dev, kind: TaskRun, shortNames: [tr, trs]}
  - {resource: pytorchjobs.kubeflow.org, kind: PyTorchJob}
  - {resource: tfjobs.kubeflow.org, kind: TFJob}
  - {resource: xgboostjobs.kubeflow.org, kind: XGBoostJob}
  - {resource: paddlejobs.kubeflow.org, kind: PaddleJob}
  - {resource: jaxjobs.kubeflow.org, kind: JAXJob}
  - {resource: mpijobs.kubeflow.org, kind: MPIJob}
  - {resource: trainjobs.trainer.kubeflow.org, kind: TrainJob}
  - {resource: sparkapplications.sparkoperator.k8s.io, kind: SparkApplication, shortNames: [sparkapp]}
  - {resource: rayjobs.ray.io, kind: RayJob}
  - {resource: broadcastjobs.apps.kruise.io, kind: BroadcastJob, shortNames: [bcj]}

# These are watched only once the config names them.
optional:
  - {resource: sparkapplications.spark.apache.org, kind: SparkApplication}
  - {resource: buildruns.shipwright.io, kind: BuildRun, shortNames: [br, brs]}
  - {resource: builds.build.openshift.io, kind: Build}
  - {resource: daskjobs.kubernetes.dask.org, kind: DaskJob}
  - {resource: appwrappers.workload.codeflare.dev, kind: AppWrapper}

# Each of these is read if its runs are watched.
schedulers:
  - {resource: cronjobs.batch, runs: jobs.batch}
  - {resource: cronworkflows.argoproj.io, runs: workflows.argoproj.io}
  - {resource: cronjobs.batch.volcano.sh, runs: jobs.batch.volcano.sh}
  - {resource: scheduledsparkapplications.sparkoperator.k8s.io, runs: sparkapplications.sparkoperator.k8s.io}
  - {resource: raycronjobs.ray.io, runs: rayjobs.ray.io}
  - {resource: scaledjobs.keda.sh, runs: jobs.batch}
