package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

// profile is the settings of one name in Amazon's config and credentials files. minio-go reads all of them but those of a role.
type profile map[string]string

func loadProfiles() (map[string]profile, error) {
	all := map[string]profile{}
	for _, file := range [][2]string{{"AWS_CONFIG_FILE", "config"}, {"AWS_SHARED_CREDENTIALS_FILE", "credentials"}} {
		path := os.Getenv(file[0])
		if home, err := os.UserHomeDir(); path == "" && err == nil {
			path = filepath.Join(home, ".aws", file[1])
		}
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) && os.Getenv(file[0]) == "" {
			continue
		} else if err != nil {
			return nil, err
		}
		parsed, err := ini.Load(text)
		if err != nil { // Its text would repeat the line, which may hold a key.
			return nil, fmt.Errorf("%s is not in the form of an INI file", path)
		}
		for _, section := range parsed.Sections() {
			name := strings.TrimPrefix(section.Name(), "profile ")
			if all[name] == nil {
				all[name] = profile{}
			}
			maps.Copy(all[name], section.KeysHash())
		}
	}
	return all, nil
}

func (p profile) givesCredentials() bool {
	return cmp.Or(p["aws_access_key_id"], p["role_arn"], p["credential_process"], p["sso_session"], p["sso_start_url"]) != ""
}

// ofProfile follows a role to its source. depth counts the roles that have led here.
func (s *credentialSource) ofProfile(all map[string]profile, name string, depth int) (credentials.Provider, error) {
	const longestChain = 5
	p := all[name]
	switch {
	case p["role_arn"] == "" || depth > 0 && p["aws_access_key_id"] != "": // A profile with keys may be its own source.
		return &credentials.FileAWSCredentials{Profile: name}, nil
	case p["web_identity_token_file"] != "":
		return &credentials.STSWebIdentity{
			STSEndpoint: s.tokenService(), RoleARN: p["role_arn"],
			GetWebIDTokenExpiry: func() (*credentials.WebIdentityToken, error) {
				token, err := os.ReadFile(p["web_identity_token_file"])
				return &credentials.WebIdentityToken{Token: string(token)}, err
			},
		}, nil
	case p["source_profile"] == "" || p["mfa_serial"] != "" || depth == longestChain:
		return nil, fmt.Errorf("the role of the profile %q needs a web_identity_token_file or a source_profile that leads to keys, "+
			"and no MFA; otherwise set the variables that `aws configure export-credentials --format env` prints", name)
	}
	source, err := s.ofProfile(all, p["source_profile"], depth+1)
	if err != nil {
		return nil, err
	}
	keys, err := s.retrieveFrom(source)
	if err != nil {
		return nil, fmt.Errorf("the profile %q: %w", p["source_profile"], err)
	}
	return &credentials.STSAssumeRole{STSEndpoint: s.tokenService(), Options: credentials.STSAssumeRoleOptions{
		AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken, Location: s.region,
		RoleARN: p["role_arn"], RoleSessionName: cmp.Or(p["role_session_name"], "ttlgc"), ExternalID: p["external_id"],
	}}, nil
}

func (s *credentialSource) tokenService() string {
	regional := "https://sts." + s.region + ".amazonaws.com"
	if strings.HasPrefix(s.region, "cn-") {
		regional += ".cn"
	}
	return cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL"), regional)
}
