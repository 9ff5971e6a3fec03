package kinds

const (
	PodResource    = "pods"
	JobResource    = "jobs.batch"
	JobSetResource = "jobsets.jobset.x-k8s.io"
	RayJobResource = "rayjobs.ray.io"
)

// A CronJob prunes the Jobs that name it as their owner. So while a finished Job is held,
// that reference waits in OwnerAnnotation, and verdicts take the annotation for it.

const CronJobResource = "cronjobs.batch"
