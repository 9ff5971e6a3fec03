package inspect

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/cluster"
	"github.com/ttlgc/ttlgc/cmd/kubectl-ttl/internal/plugintest"
)

func TestStatusSaysWhatAMissingConfigMapMeans(t *testing.T) {
	missing := apierrors.NewNotFound(corev1.Resource("configmaps"), "ttlgc-status")
	for cause, want := range map[error]bool{missing: true, errors.New("timed out"): false} {
		report := newStatusReport(&cluster.DaemonFacts{ConfigMap: &unstructured.Unstructured{}, WhyUnknown: cause}, plugintest.Now())
		if report.Working || strings.Contains(strings.Join(report.Problems, "; "), "keeps in grace") != want {
			t.Errorf("%v: %+v", cause, report)
		}
	}
}
