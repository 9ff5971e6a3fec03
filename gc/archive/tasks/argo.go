package tasks

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ttlgc/ttlgc/gc/archive/internal/argo"
)

// argoNodeName is the annotation with the whole name of a Pod's node, such as etl-x7k2p[1].load(2:eu)(0).
const argoNodeName = "workflows.argoproj.io/node-name"

var (
	groupOrRetry = regexp.MustCompile(`\[\d+\]|\(\d+\)`)
	loopItem     = regexp.MustCompile(`\((\d+:[^)]*)\)`)
)

func nodeKey(workflowUID, id string) string { return workflowUID + "/" + id }

// stepOf names the entrypoint, whose node has the Workflow's own name, after its template.
func stepOf(nodeName, workflow, template string) Task {
	path := strings.TrimPrefix(nodeName, workflow)
	var items []string
	for _, match := range loopItem.FindAllStringSubmatch(path, -1) {
		items = append(items, "item "+match[1])
	}
	path = strings.TrimPrefix(groupOrRetry.ReplaceAllString(loopItem.ReplaceAllString(path, ""), ""), ".")
	if path = cmp.Or(path, template); path == "" {
		return Task{}
	}
	return Task{Role: "step " + path, Replica: strings.Join(items, ", ")}
}

// node is what links one of a Workflow's nodes to the others.
type node struct {
	*Member
	template, displayName, boundary string
	wraps                           []string // These are the attempts of a retry, or the members of a group.
}

func (t *Tree) readWorkflow(m *Member, manifest map[string]any) {
	status, _ := manifest["status"].(map[string]any)
	m.readPhase(status)
	limit := cmp.Or(secondsAt(manifest, "spec", "activeDeadlineSeconds"),
		secondsAt(status, "storedWorkflowTemplateSpec", "activeDeadlineSeconds"))
	if deadline := m.CreatedAt.Add(limit); limit > 0 && m.State == Failed && !m.EndedAt.Before(deadline) {
		m.Deadline = deadline
	}
	nodes := map[string]node{}
	visit := func(id string, fields map[string]any) { nodes[id] = readNode(fields, m.Name) }
	plain, _ := status["nodes"].(map[string]any)
	for id, value := range plain {
		fields, _ := value.(map[string]any)
		visit(id, fields)
	}
	if packed := textAt(status, "compressedNodes"); packed != "" {
		_ = argo.Unpack(packed, visit) // The record has a gap that says so, and the Pods still name their steps.
	}
	tolerated, ids := toleratedTasks(manifest), slices.Sorted(maps.Keys(nodes))
	for _, id := range ids {
		n := nodes[id]
		if n.parent = m.UID; n.boundary != "" {
			n.parent = nodeKey(m.UID, n.boundary)
		}
		if n.State == Failed && tolerated[[2]string{nodes[n.boundary].template, n.displayName}] {
			n.State = Tolerated
		}
		t.put(nodeKey(m.UID, id), n.Member)
	}
	for _, id := range ids {
		for _, childID := range nodes[id].wraps { // What merely comes next is among the children too.
			if child := nodes[childID]; child.Member != nil &&
				(strings.HasPrefix(child.Name, nodes[id].Name+"(") || strings.HasPrefix(child.Name, nodes[id].Name+".")) {
				child.parent = nodeKey(m.UID, id)
			}
		}
	}
}

func readNode(fields map[string]any, workflow string) node {
	n := node{
		Member:   &Member{Name: textAt(fields, "name")},
		template: cmp.Or(textAt(fields, "templateName"), textAt(fields, "templateRef", "template")),
		boundary: textAt(fields, "boundaryID"), displayName: textAt(fields, "displayName"),
	}
	n.Task = stepOf(n.Name, workflow, n.template)
	n.readPhase(fields)
	switch textAt(fields, "type") {
	case "Retry", "StepGroup", "TaskGroup":
		children, _ := fields["children"].([]any)
		for _, child := range children {
			id, _ := child.(string)
			n.wraps = append(n.wraps, id)
		}
	case "Container": // Its Pod tells more.
		n.State = Open
	}
	if strings.HasPrefix(n.Message, "Step exceeded its deadline") {
		n.Deadline = n.EndedAt
	}
	for _, parameter := range mapsAt(fields, "inputs", "parameters") {
		if n.Parameters == nil {
			n.Parameters = map[string]string{}
		}
		n.Parameters[textAt(parameter, "name")] = textAt(parameter, "value")
	}
	return n
}

// readPhase takes the status of a Workflow, or one of its nodes.
func (m *Member) readPhase(fields map[string]any) {
	m.State = map[string]State{"Succeeded": Succeeded, "Failed": Failed, "Error": Failed}[textAt(fields, "phase")]
	m.Message, m.EndedAt = textAt(fields, "message"), timeAt(fields, "finishedAt")
	m.CreatedAt = cmp.Or(timeAt(fields, "startedAt"), m.CreatedAt)
	if strings.HasPrefix(m.Message, "workflow shutdown") || strings.HasPrefix(m.Message, "Stopped with strategy") {
		m.State = Stopped
	}
}

// toleratedTasks gives the tasks of a DAG that have continueOn, by the names of their template and their own.
// A step that has it needs no such list, since its group succeeds.
func toleratedTasks(manifest map[string]any) map[[2]string]bool {
	tolerated := map[[2]string]bool{}
	for _, template := range slices.Concat(mapsAt(manifest, "spec", "templates"), mapsAt(manifest, "status", "storedTemplates")) {
		for _, task := range mapsAt(template, "dag", "tasks") {
			if valueAt(task, "continueOn", "failed") == true {
				tolerated[[2]string{textAt(template, "name"), textAt(task, "name")}] = true
			}
		}
	}
	return tolerated
}
