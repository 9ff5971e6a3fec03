package view

import (
	"strings"
	"testing"
)

func TestTheTotalSizeOfClaims(t *testing.T) {
	for sizes, want := range map[string]string{"1Gi 2Gi": "3Gi", "500Gi 500G": "965.7Gi", "512Gi 1Ti unknown": "1.5Ti"} {
		var claims []VolumeClaim
		for size := range strings.FieldsSeq(sizes) {
			claims = append(claims, VolumeClaim{Size: size})
		}
		if got := TotalSize(claims); got != want {
			t.Errorf("%s: got %s, want %s", sizes, got, want)
		}
	}
}
