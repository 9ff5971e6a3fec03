package config

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"
)

// These limits bound what one namespace can make a verdict cost, and a slim object hold.
const (
	mostPolicies  = 100
	mostRules     = 1000
	mostLabelKeys = 64
	// mostRulesOfOne is the CRD's limit for one policy. It must fit a RuleSet.
	mostRulesOfOne = 50
	// mostGroupKeys is for one groupBy.
	mostGroupKeys = 8
)

// ExcessOf names the limit that a namespace's policies pass, or is empty. It gives no count,
// or each further policy would change the status of all the others.
func ExcessOf(policies []*RetentionPolicy) string {
	const prefix = "the RetentionPolicies of this namespace "
	if len(policies) > mostPolicies {
		return fmt.Sprintf(prefix+"are more than the limit of %d", mostPolicies)
	}
	rules, keys := 0, sets.New[string]()
	for _, p := range policies {
		rules += len(p.Rules)
		for key := range p.LabelTests {
			keys.Insert(key)
		}
		if len(keys) > mostLabelKeys {
			return fmt.Sprintf(prefix+"read more than the limit of %d distinct label keys, in selector and groupBy", mostLabelKeys)
		}
	}
	if rules > mostRules {
		return fmt.Sprintf(prefix+"have more than the limit of %d rules", mostRules)
	}
	return ""
}
