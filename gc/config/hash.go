package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/ttlgc/ttlgc/gc/config/internal/yamlfile"
	"github.com/ttlgc/ttlgc/gc/internal/shorthash"
	"github.com/ttlgc/ttlgc/gc/words"
)

// Hash identifies the config's content, whatever its layout, comments and order of keys.
func (c *Config) Hash() string { return c.hash }

// hashOf starts with a letter, so that no YAML parser takes it for a number.
func hashOf(file configFile) string { return "c" + shorthash.Of(file.valuesByKey()) }

func (f configFile) valuesByKey() map[string]string {
	values := valuesByKey(reflect.ValueOf(f))
	if f.PolicyResources != nil && len(f.PolicyResources) == 0 { // the one list for which empty is not the same as unset
		values["policyResources"] = "[]"
	}
	return values
}

// valuesByKey gives a struct's values by their keys. It leaves out those that are not set,
// so that a key which a later release adds does not change the hash of an older config.
func valuesByKey(value reflect.Value) map[string]string {
	values := map[string]string{}
	for i, key := range yamlfile.Keys(value.Type()) {
		switch field := value.Field(i); {
		case field.IsZero(), field.Kind() == reflect.Slice && field.Len() == 0:
		case field.Kind() == reflect.Pointer:
			values[key] = fmt.Sprintf("%q", valuesByKey(field.Elem()))
		case field.Kind() == reflect.Slice && field.Type().Elem().Kind() == reflect.Struct:
			for _, element := range field.Seq2() {
				values[key] += fmt.Sprintf("%q", valuesByKey(element))
			}
		case field.Kind() == reflect.Slice && field.Type() != reflect.TypeFor[yamlfile.OneOrMore]():
			values[key] = fmt.Sprintf("%q", field.Interface())
		default:
			values[key] = fmt.Sprint(field.Interface())
		}
	}
	return values
}

// ChangesSince names the rules and other keys that differ from an earlier config's.
func (c *Config) ChangesSince(earlier *Config) (changes []string) {
	before, after := earlier.file.valuesByKey(), c.file.valuesByKey()
	rulesDiffer := before["rules"] != after["rules"]
	delete(before, "rules")
	delete(after, "rules")
	changes = differences(before, after)
	oldRules, newRules := earlier.rulesByName(), c.rulesByName()
	for _, name := range keysOfEither(oldRules, newRules) {
		switch was, is := oldRules[name], newRules[name]; {
		case was == nil:
			changes = append(changes, fmt.Sprintf("rule %q added", name))
		case is == nil:
			changes = append(changes, fmt.Sprintf("rule %q removed", name))
		default:
			for _, difference := range differences(was, is) {
				changes = append(changes, fmt.Sprintf("rule %q: %s", name, difference))
			}
		}
	}
	if rulesDiffer && maps.EqualFunc(oldRules, newRules, maps.Equal) {
		changes = append(changes, "the order of the rules")
	}
	return changes
}

// RuleNames lists the rules in order, as verdicts name them.
func (c *Config) RuleNames() (names []string) {
	for i, spec := range c.file.Rules {
		names = append(names, cmp.Or(spec.Name, yamlfile.Element("rules", i)))
	}
	return names
}

// RulesOf lists the names of the rules for one resource.
func (c *Config) RulesOf(resource string) (names []string) {
	for _, r := range c.RulesByResource[resource] {
		names = append(names, r.Name)
	}
	return names
}

func (c *Config) rulesByName() map[string]map[string]string {
	byName := map[string]map[string]string{}
	for i, name := range c.RuleNames() {
		byName[name] = valuesByKey(reflect.ValueOf(c.file.Rules[i]))
	}
	return byName
}

func differences(before, after map[string]string) (changes []string) {
	for _, key := range keysOfEither(before, after) {
		if before[key] != after[key] {
			changes = append(
				changes,
				fmt.Sprintf(
					"%s from %s to %s",
					key,
					words.Shorten(cmp.Or(before[key], "unset")),
					words.Shorten(cmp.Or(after[key], "unset")),
				),
			)
		}
	}
	return changes
}

func keysOfEither[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
