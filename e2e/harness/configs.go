package harness

import (
	"fmt"
)

// OwnKinds is the part of a config that defines the kinds Backup and Scan of package workload.
const OwnKinds = `kinds:
  - &backup
    resource: backups.example.com
    kind: Backup
    succeeded: self.status.phase == "Done"
    failed: condition("Failed")
    finishedAt: conditionTime("Done", "Failed")
  - {<<: *backup, resource: scans.example.com, kind: Scan, versions: [v9, v1]}
`

// ArchiveAll is a config that archives every object but those with the label plain.
const ArchiveAll = "rules: [{name: saved, resources: ['*'], selector: '!plain', namespaces: [default, 'team*'], archive: true}]"

// WithGrace returns a config with that grace, and one rule for Jobs.
func WithGrace(grace, ttl string) string {
	return fmt.Sprintf("grace: %s\nrules: [{name: all, resources: [jobs], ttl: %s}]\n", grace, ttl)
}
