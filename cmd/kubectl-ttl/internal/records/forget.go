package records

// forgetter removes records.
type forgetter interface{}
