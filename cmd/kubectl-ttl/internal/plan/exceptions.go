package plan

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ttlgc/ttlgc/gc/marks"
	"github.com/ttlgc/ttlgc/gc/verdict"
)

// exception is an object that another cleaner was told to keep for longer than its TTL.
type exception struct {
	Resource  string `json:"resource"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Setting   string `json:"setting"`
	Kept      bool   `json:"kept,omitempty"` // The guard other-cleaner keeps it. Any other would be deleted.

	displayName string
}

// keepMarks are what other cleaners were told, by the UID of an object and by the name of a Namespace.
type keepMarks struct {
	onObjects    map[types.UID][]marks.KeepMark
	onNamespaces map[string][]marks.KeepMark
}

func newKeepMarks() keepMarks {
	return keepMarks{map[types.UID][]marks.KeepMark{}, map[string][]marks.KeepMark{}}
}

func (k keepMarks) noteObject(obj metav1.Object) {
	if found := marks.KeepMarksOf(obj); found != nil {
		k.onObjects[obj.GetUID()] = found
	}
}

func (k keepMarks) noteNamespace(obj metav1.Object) {
	k.onNamespaces[obj.GetName()] = marks.KeepMarksOfNamespace(obj)
}

func (s *scenario) exceptions(predictions []prediction, told keepMarks) []exception {
	exceptions := []exception{}
	for _, one := range predictions {
		object := one.Object
		found := exception{Resource: object.Resource(), Namespace: object.Namespace(), Name: object.Name()}
		if found.Setting = told.outlasting(one); found.Setting == "" && one.verdict.Reason == verdict.ReasonOtherCleaner && !one.withOwner {
			found.Setting, found.Kept = s.eval.Judgement(one.Subject).OtherCleanersMark(), true
		}
		if found.Setting != "" {
			found.displayName = one.String()
			exceptions = append(exceptions, found)
		}
	}
	return exceptions
}

// outlasting returns a mark that asks for more than the object's deadline, or "".
func (k keepMarks) outlasting(one prediction) string {
	object, deadline := one.Object, one.deadline()
	if deadline.IsZero() {
		return ""
	}
	outlasts := func(mark marks.KeepMark) bool { return mark.End(object.FinishedAt()).After(deadline) }
	own, inherited := k.onObjects[object.UID()], k.onNamespaces[object.Namespace()]
	if i := slices.IndexFunc(own, outlasts); i >= 0 {
		return own[i].Text
	}
	if i := slices.IndexFunc(inherited, outlasts); i >= 0 && marks.NamespaceMarksCover(object.Resource()) {
		return inherited[i].Text + " on its Namespace"
	}
	return ""
}
