package inspect

import (
	"context"
	"errors"
	"fmt"
)

const nextSteps = "To see what it would clean up, run `kubectl ttl report -A`, which only reads.\n" +
	"To install it, run this in a checkout of ttlgc:\n" +
	"  helm install ttlgc deploy/helm/ttlgc -n ttlgc-system --create-namespace"

// explainAbsence is for a config whose ConfigMap is not found.
func (o *statusOptions) explainAbsence(ctx context.Context, notFound error) error {
	if doubt := o.conn.DoubtAbsence(ctx, "status"); doubt != "" {
		return fmt.Errorf("%w\n%s", notFound, doubt)
	}
	return errors.New("ttlgc is not installed in this cluster.\n" + nextSteps)
}
