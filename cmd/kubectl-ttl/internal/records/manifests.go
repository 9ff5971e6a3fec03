package records

// manifestSource reads the manifests of a record's descendants.
type manifestSource interface{}
