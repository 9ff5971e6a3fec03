package kinds

// These are the resources that some code treats specially, as plural.group.
const (
	PodResource     = "pods"
	JobResource     = "jobs.batch"
	CronJobResource = "cronjobs.batch"
	JobSetResource  = "jobsets.jobset.x-k8s.io"
	RayJobResource  = "rayjobs.ray.io"

	PipelineRunResource = "pipelineruns.tekton.dev"
	TaskRunResource     = "taskruns.tekton.dev"
)
