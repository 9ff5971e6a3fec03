package informers

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/ttlgc/ttlgc/gc/kinds"
)

const (
	backups     = "backups.example.com"
	backupsPage = `{"kind": "APIResourceList", "resources": [
		{"name": "backups", "kind": "Backup", "namespaced": true, "shortNames": ["bk"]}, {"name": "backups/status", "kind": "Backup"}]}`
	emptyPage      = `{"kind": "APIResourceList"}`
	v1Path, v2Path = "/apis/example.com/v1", "/apis/example.com/v2"
)

// pages maps a path to its JSON, or to the code of an error. Any other path is not found.
type pages map[string]string

// discover reads the group example.com, which prefers v2 to v1.
func discover(t *testing.T, given pages) (*Client, *Served, error) {
	t.Helper()
	all := pages{"/apis": `{"kind": "APIGroupList", "groups": [{"name": "unasked.io", "versions": [{"version": "v1"}]},
		{"name": "example.com", "versions": [{"version": "v2"}, {"version": "v1"}]}]}`}
	maps.Copy(all, given)
	client := clientOver(t, func(r *http.Request) (*http.Response, error) {
		if strings.Contains(r.URL.Path, "unasked.io") {
			t.Errorf("%s was read", r.URL.Path)
		}
		page := cmp.Or(all[r.URL.Path], "404")
		if code, err := strconv.Atoi(page); err == nil {
			return reply(code, strings.NewReader(statusJSON(code))), nil
		}
		return reply(http.StatusOK, strings.NewReader(page)), nil
	})
	served, err := client.Discover(t.Context(), []string{"example.com"})
	return client, served, err
}

func TestFindTellsAbsenceFromDoubt(t *testing.T) {
	for name, c := range map[string]struct {
		pages       pages
		known, want string
		doubt       bool
	}{
		"the preferred version":  {pages{v1Path: backupsPage, v2Path: backupsPage}, "v9", "v2", false},
		"a known version":        {pages{v1Path: backupsPage, v2Path: backupsPage}, "v1", "v1", false},
		"beside a broken one":    {pages{v1Path: backupsPage, v2Path: "503"}, "v2", "v1", false},
		"its CRD has just gone":  {pages{v1Path: emptyPage}, "v1", "", false},
		"a page fails":           {pages{v1Path: emptyPage, v2Path: "503"}, "v1", "", true},
		"a proxy made a page up": {pages{v1Path: `{"login": "required"}`}, "v1", "", true},
	} {
		t.Run(name, func(t *testing.T) {
			_, served, err := discover(t, c.pages)
			if err != nil {
				t.Fatal(err)
			}
			got, found, err := served.Find(backups, c.known)
			if got.Version != c.want || found != (c.want != "") || (err != nil) != c.doubt || found && served.Expand("bk") != backups {
				t.Errorf("got %+v, %t, %v", got, found, err)
			}
		})
	}
}

func TestAMadeUpListOfGroupsIsAnError(t *testing.T) {
	if _, _, err := discover(t, pages{"/apis": "{}"}); !errors.Is(err, errNotFromTheAPI) {
		t.Errorf("got %v", err)
	}
}

func TestChoose(t *testing.T) {
	definition := func(kind string, versions ...string) *kinds.Kind {
		return &kinds.Kind{Definition: kinds.Definition{Resource: backups, Kind: kind, Versions: versions}}
	}
	both, v1 := pages{v1Path: backupsPage, v2Path: backupsPage}, kinds.Catalog{definition("Backup", "v1")}
	for name, c := range map[string]struct {
		pages          pages
		catalog        kinds.Catalog
		version, fault string
	}{
		"the definition's version": {both, v1, "v1", ""},
		"the only definition":      {pages{v2Path: backupsPage}, v1, "v2", ""},
		"not served":               {nil, v1, "", ""},
		"not discovered":           {pages{v1Path: "503"}, v1, "", "discovering example.com/v1"},
		"no definition fits":       {both, kinds.Catalog{definition("Backup", "v3"), definition("Backup", "v4")}, "", "no definition fits"},
		"another kind":             {both, kinds.Catalog{definition("Restore", "v1")}, "v1", "the cluster serves Backup"},
	} {
		t.Run(name, func(t *testing.T) {
			_, served, _ := discover(t, c.pages)
			chosen, api, err := served.Choose(c.catalog, backups)
			if api.Version != c.version || (chosen == nil) != (c.version == "") ||
				(err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
				t.Errorf("got %v, %+v, %v", chosen, api, err)
			}
		})
	}
}

func TestOnlyTheResourceItselfConfirmsItsAbsence(t *testing.T) {
	const list, noGroups = v1Path + "/namespaces/ci/backups", `{"kind": "APIGroupList"}`
	for name, c := range map[string]struct {
		pages                pages
		absent, found, doubt bool
	}{
		"its list is not found":      {pages: pages{}, absent: true},
		"its list works":             {pages: pages{list: `{"metadata": {"resourceVersion": "1"}}`}, found: true},
		"its list fails":             {pages: pages{list: "503"}, doubt: true},
		"forbidden, and on its page": {pages: pages{list: "403", v1Path: backupsPage}, found: true},
		"forbidden, and not on it":   {pages: pages{list: "403", v1Path: emptyPage}, absent: true},
		"forbidden, and no page":     {pages: pages{list: "403"}, absent: true},
	} {
		t.Run(name, func(t *testing.T) {
			c.pages["/apis"] = noGroups
			client, served, _ := discover(t, c.pages)
			absent := client.ConfirmAbsent(t.Context(), served, NamespacedResource(backups, "v1", "Backup"), "ci")
			if _, found, err := served.Find(backups); absent != c.absent || found != c.found || (err != nil) != c.doubt {
				t.Errorf("absent: %t, found: %t, %v", absent, found, err)
			}
		})
	}
}
