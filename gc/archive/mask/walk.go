package mask

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ttlgc/ttlgc/gc/archive/internal/argo"
)

// place is what the way to a value says about it.
type place struct {
	secrecy secrecy
	// literal marks an env value, or a Secret's: it is masked whatever its name, and hunted unless it is ordinary.
	literal bool
	// unhunted marks a literal that only repeats the manifest.
	unhunted bool
	// offset is where the value starts in a text such as NAME=VALUE.
	offset int
	// whole marks a parameter's value, all of whose fields are as secret as it is.
	whole       bool
	identity    bool
	label       bool
	packedNodes bool
}

// These keys keep their case, as a manifest writes it.
var (
	identityKeys = setOf(`apiVersion kind name generateName namespace uid resourceVersion image imageID containerID container containerName
		podName nodeName hostNodeName serviceAccount serviceAccountName secretName claimName templateName pipelineTaskName id boundaryID`)
	stateKeys = setOf(`phase type status state reason restartPolicy imagePullPolicy operator effect`)
	envKeys   = setOf(`env Env envs envVars env_vars extraEnv extraEnvVars environment environmentVariables`)
	labelKeys = setOf(`labels matchLabels nodeSelector`)
	// quantityKeys hold amounts by a resource's name, which must still parse.
	quantityKeys = setOf(`limits requests overhead allocatedResources`)
	// valueKeys hold the value of a variable, a parameter, a result or a header, beside its name.
	valueKeys = setOf(`value values default defaultValue enum raw`)
	dataKeys  = setOf(`data stringData`)
)

// walker visits the values of a tree, each with its place.
type walker struct {
	names   nameCache
	keepEnv bool
	// leaf gets each value that is no map or list, and may replace it.
	leaf func(value any, at place) (replacement string, replaced bool)
	// dropCopies and rename change maps, and so are only for masking a manifest.
	dropCopies bool
	rename     func(key string) string
}

// value walks any value. The map or list that holds a leaf has to put in the replacement.
func (w *walker) value(value any, at place) (replacement string, replaced bool) {
	switch typed := value.(type) {
	case nil, bool:
	case map[string]any:
		w.fields(typed, at)
	case []any:
		w.list(typed, at, &commandLine{})
	default:
		return w.leaf(value, at)
	}
	return "", false
}

// list takes any list of strings for a command line, since parameters hold those too.
func (w *walker) list(list []any, at place, line *commandLine) {
	for i, element := range list {
		here := at
		if text, _ := textOf(element); text != "" && at == (place{}) {
			here = line.next(w.names, text)
		}
		if replacement, replaced := w.value(element, here); replaced {
			list[i] = replacement
		}
	}
}

func (w *walker) field(fields map[string]any, key string, at place) {
	if replacement, replaced := w.value(fields[key], at); replaced {
		fields[key] = replacement
	}
}

func (w *walker) fields(fields map[string]any, at place) {
	if at.whole {
		for key := range fields {
			here := at
			here.secrecy = max(at.secrecy, w.names.secrecyOf(key))
			if _, isMap := fields[key].(map[string]any); isMap && (key == "valueFrom" || strings.HasSuffix(key, "Ref")) {
				here = place{}
			}
			w.field(fields, key, here)
		}
		return
	}
	if w.dropCopies {
		delete(fields, "managedFields")
	}
	named := w.namedValue(fields, at)
	var line commandLine
	for _, key := range [...]string{"command", "args"} {
		if list, isList := fields[key].([]any); isList {
			w.list(list, place{}, &line)
		}
	}
	kind, _ := textOf(fields["kind"])
	for key, value := range fields {
		beneath, isMap := value.(map[string]any)
		list, isList := value.([]any)
		switch {
		case isList && (key == "command" || key == "args" || key == "managedFields"):
		case valueKeys[key] && (named.secrecy > innocent || named.literal):
			w.field(fields, key, named)
		case isMap && key == "valueFrom":
			w.fields(beneath, place{secrecy: named.secrecy})
		case isMap && kind == "Secret" && dataKeys[key]:
			w.fields(beneath, place{literal: true, whole: true})
		case isMap && envKeys[key]:
			for name := range beneath {
				w.field(beneath, name, w.variable(name))
			}
		case isList && envKeys[key]:
			w.envList(list)
		case isMap && (labelKeys[key] || key == "annotations"):
			w.metadata(beneath, labelKeys[key])
		case isMap && quantityKeys[key]:
			w.quantities(beneath)
		default:
			w.field(fields, key, w.placeOf(fields, key, at))
		}
	}
	w.renameKeys(fields)
}

// namedValue gives the place of the value in a map such as {name: token, value: ...}.
func (w *walker) namedValue(fields map[string]any, at place) place {
	name, _ := textOf(fields["name"])
	if name == "" && fields["operator"] == nil && fields["effect"] == nil { // Those are of selectors and tolerations.
		name, _ = textOf(fields["key"])
	}
	if at.literal {
		return w.variable(name)
	}
	if variable, isEnv := sparkVariable(name); isEnv {
		return w.variable(variable)
	}
	return place{secrecy: max(at.secrecy, w.names.ofVariable(name)), whole: true}
}

func (w *walker) variable(name string) place {
	return place{secrecy: w.names.ofVariable(name), literal: !w.keepEnv, whole: true, unhunted: name == "ARGO_TEMPLATE"}
}

// envList takes Kubernetes' form, and NAME=VALUE.
func (w *walker) envList(list []any) {
	for i, element := range list {
		at := place{literal: !w.keepEnv}
		text, _ := textOf(element)
		if name, _, found := strings.Cut(text, "="); found {
			at = w.variable(name)
			at.offset = len(name) + 1
		} else if fields, isMap := element.(map[string]any); isMap && fields["name"] == nil && fields["key"] == nil {
			at.whole = true
		}
		if replacement, replaced := w.value(element, at); replaced {
			list[i] = replacement
		}
	}
}

// placeOf judges a field by its key. outer is the place of its map.
func (w *walker) placeOf(fields map[string]any, key string, outer place) place {
	if variable, isEnv := sparkVariable(key); isEnv {
		return w.variable(variable)
	}
	text, isString := textOf(fields[key])
	switch {
	case key == "compressedNodes" && isString:
		return place{packedNodes: true}
	case identityKeys[key] && isName(text), stateKeys[key] && consistsOf(text, isLetter), isTime(key, text),
		key == "key" && isName(text) && (fields["name"] != nil || fields["operator"] != nil):
		return place{identity: true}
	}
	// What lies beneath a secret's name is mostly a reference, as in a volume.
	return place{secrecy: max(w.names.secrecyOf(key), min(outer.secrecy, ifRandom))}
}

// metadata walks labels or annotations, whose keys are not a schema's.
func (w *walker) metadata(entries map[string]any, areLabels bool) {
	for key, value := range entries {
		text, _ := textOf(value)
		if w.dropCopies && !areLabels && isCopy(key, text) {
			delete(entries, key)
			continue
		}
		if w.dropCopies && !areLabels && mayBeCopy(text) {
			entries[key] = Masked
			continue
		}
		at := place{secrecy: w.names.secrecyOf(key[strings.LastIndexByte(key, '/')+1:]), identity: key == argo.NodeID}
		if strings.HasPrefix(key, "checksum/") {
			at.secrecy = innocent
		}
		at.label = areLabels
		w.field(entries, key, at)
	}
	w.renameKeys(entries)
}

func (w *walker) quantities(amounts map[string]any) {
	for key, value := range amounts {
		if text, _ := textOf(value); !measure.MatchString(text) {
			w.field(amounts, key, w.placeOf(amounts, key, place{}))
		}
	}
}

func (w *walker) renameKeys(fields map[string]any) {
	if w.rename == nil {
		return
	}
	var changed map[string]string
	for key := range fields {
		if renamed := w.rename(key); renamed != key {
			if changed == nil {
				changed = map[string]string{}
			}
			changed[key] = renamed
		}
	}
	if changed == nil {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(changed)) {
		fields[changed[key]] = fields[key]
		delete(fields, key)
	}
}

// isCopy recognises by its name an annotation in which a tool keeps the manifest that it applied.
func isCopy(key, value string) bool {
	const longestNote = 100 // Who applied it, when, or a checksum.
	if key == "kubectl.kubernetes.io/last-applied-configuration" || strings.HasPrefix(key, "kapp.k14s.io/original") {
		return true
	}
	name := strings.ToLower(key[strings.LastIndexByte(key, '/')+1:])
	return strings.Contains(name, "applied") && (strings.ContainsAny(value, "{\n") || len(value) > longestNote || isPacked(value))
}

// mayBeCopy goes by what an annotation holds. That may also be the run's own input, so it must not vanish without a trace.
func mayBeCopy(value string) bool {
	return isPacked(value) || strings.HasPrefix(value, "{") && strings.Contains(value, `"apiVersion"`) &&
		strings.Contains(value, `"metadata"`) && strings.Contains(value, `"spec"`)
}

// isName tells a name or an image from text under the same key, such as the name of an Argo node, which quotes its parameters.
func isName(text string) bool {
	const longest = 512
	return len(text) <= longest && consistsOf(text, func(c byte) bool { return isNameByte(c) || c == '/' || c == ':' || c == '@' }) &&
		(!strings.Contains(text, "@") || strings.Contains(text, "@sha"))
}

func isTime(key, text string) bool {
	if !strings.HasSuffix(key, "Time") && !strings.HasSuffix(key, "At") && !strings.HasSuffix(key, "Timestamp") {
		return false
	}
	_, err := time.Parse(time.RFC3339, text)
	return err == nil
}
