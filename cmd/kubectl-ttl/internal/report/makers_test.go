package report

import "testing"

func TestAPrefixLeavesOutWhatDiffersFromRunToRun(t *testing.T) {
	for _, c := range []struct{ name, generateName, want string }{
		{"build-x7k2p", "build-", "build-*"},
		{"buildx7k2p", "build", "build*"},
		{"web-5d9c7b6f48-qwrtz", "web-5d9c7b6f48-", "web-*"},
		{"build-x7k2p", "", "build-*"},
		{"etl-2030-01-01", "", "etl-*"},
		{"etl-20300101t1200z", "", "etl-*"},
		{"deploy-3cc7fbc-2", "", "deploy-*"},
		{"migrate-1.2.3", "", "migrate-*"},
		{"task-123e4567-e89b-12d3-a456-426614174000", "", "task-*"},
		{"123e4567-e89b-12d3-a456-426614174000", "", "*"},
		{"job17", "", "job*"},
		{"backup-s3-17", "", "backup-s3-*"},
		{"train-resnet50-4", "", "train-resnet50-*"},
		{"db-migrate", "", "db-migrate"},
		{"42", "", "42"},
	} {
		if got := prefixOf(c.name, c.generateName); got != c.want {
			t.Errorf("%s gives %s, want %s", c.name, got, c.want)
		}
	}
}
