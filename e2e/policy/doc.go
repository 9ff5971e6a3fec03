// Package policy tests what decides how long an object stays: the config, counts, grace, holds, parking, schedulers and
// RetentionPolicies.
package policy
