package diff

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/gc/archive/record"
)

func anyOf(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }

var (
	// generatedMark matches the keys of labels and annotations that a controller sets, and that do not change how a run goes.
	generatedMark = anyOf(`^(controller-uid|job-name|pod-template-hash)$`, `^((batch|cronjob)\.kubernetes\.io|ttlgc\.dev)/`,
		`^workflows\.argoproj\.io/(completed|phase|scheduled-time|trace-id|span-id|creator.*|actor.*|action|resubmitted-from-workflow)$`,
		`^workflows\.argoproj\.io/(workflow-archiving-status|pod-name-format|last-seen-version)$`,
		`^events\.argoproj\.io/action-timestamp$`,
		`^(results|chains)\.tekton\.dev/`, `^tekton\.dev/(pipelineRun|taskRun).*$`,
		`^jobset\.sigs\.k8s\.io/(job-.*|jobset-.*|restart-attempt)$`, `^kueue\.x-k8s\.io/(workload|job-uid)$`,
		`^volcano\.sh/cronjob-scheduled-timestamp$`, `^(cni\.projectcalico\.org|k8s\.v1\.cni\.cncf\.io)/(pod|container|network-status)`)
	timeOrUID = regexp.MustCompile(`^(\d{4}-\d\d-\d\dT\d\d:\d\d\S*|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)

	tokenVolume = regexp.MustCompile(`^(kube-api-access|default-token)-[a-z0-9]{5}$`)
	// plumbing matches the volumes and variables by which an operator talks to its Pods.
	plumbing = anyOf(`^tekton-(internal|creds-init)-`, `^ARGO_`,
		`^SPARK_(DRIVER_(URL|BIND_ADDRESS)|APPLICATION_ID|EXECUTOR_(ID|POD_.*)|LOCAL_DIRS|JAVA_OPT_\d+|CONF_DIR|USER)$`)
	// generatedName matches what Spark and Tekton name anew for each run.
	generatedName = anyOf(`spark-(drv-|exec-)?[0-9a-f-]{16,36}`, `\b(pvc|affinity-assistant)(-[0-9a-f]{10})+\b`, `\bws-[a-z0-9]{5}\b`)
	// jobKey is how a JobSet's affinities name a Job.
	jobKey = regexp.MustCompile(`\b[0-9a-f]{40}\b`)
	word   = regexp.MustCompile(`[A-Za-z0-9][A-Za-z0-9-]*`)
)

// names knows what both runs and their descendants are called. Since it treats both sides alike, equal texts stay equal.
type names struct {
	runs        *regexp.Regexp
	descendants map[string]bool
	cache       map[string]string
}

func namesOf(runs ...*record.Run) *names {
	n := &names{descendants: map[string]bool{}, cache: map[string]string{}}
	var own []string
	for _, run := range runs {
		own = append(own, regexp.QuoteMeta(strings.ToValidUTF8(run.Name, "")), regexp.QuoteMeta(strings.ToValidUTF8(run.UID, "")))
		for _, obj := range run.Objects {
			if obj.UID != run.UID {
				n.descendants[obj.Name], n.descendants[obj.UID] = true, true
			}
		}
	}
	slices.SortFunc(own, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	n.runs = regexp.MustCompile(`\b(` + strings.Join(own, "|") + `)\b`)
	return n
}

// plain puts a placeholder in the place of each generated name.
func (n *names) plain(text string) string {
	const placeholder = "<name>"
	if _, known := n.cache[text]; !known {
		plain := word.ReplaceAllStringFunc(text, func(word string) string {
			if n.descendants[word] {
				return placeholder
			}
			return word
		})
		n.cache[text] = generatedName.ReplaceAllString(n.runs.ReplaceAllString(plain, placeholder), placeholder)
	}
	return n.cache[text]
}

// isNoise judges a label or an annotation.
func (n *names) isNoise(key, value string) bool {
	return generatedMark.MatchString(key) || timeOrUID.MatchString(value) || value != "" && n.runs.FindString(value) == value
}

// tidyPod drops from the spec of a descendant Pod what is new for each, and what an operator wraps round the user's command.
func tidyPod(spec map[string]any, isArgo, isTekton bool) {
	for _, field := range []string{"hostname", "subdomain", "serviceAccount"} {
		delete(spec, field)
	}
	if isArgo { // It is what was left of the Workflow's time.
		delete(spec, "activeDeadlineSeconds")
	}
	for _, container := range containersOf(spec, "initContainers", "containers") {
		command, _ := container["command"].([]any)
		if end := slices.Index(command, any("--")); isArgo && end >= 0 {
			container["command"] = command[end+1:]
		}
		if isTekton { // The TaskRun has them as they were written.
			delete(container, "command")
			delete(container, "args")
		}
	}
}

func containersOf(fields map[string]any, lists ...string) (all []map[string]any) {
	for _, list := range lists {
		elements, _ := fields[list].([]any)
		for _, element := range elements {
			if container, isMap := element.(map[string]any); isMap {
				all = append(all, container)
			}
		}
	}
	return all
}
