package alicloud_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sealer-seed/sealer/providers/alicloud"
	"github.com/sealer-seed/sealer/providers/alicloud/cloud"
	standin "github.com/sealer-seed/sealer/test/standin/alicloud"
)

const (
	cliConfig = ".aliyun/config.json"
	sdkConfig = ".alibabacloud/credentials"
	// sdkProfile works, so a source before it that fails unnoticed ends up with it.
	sdkProfile = "[default]\ntype = access_key\naccess_key_id = " + standin.KeyID + "\naccess_key_secret = " + standin.KeySecret + "\n"
	accessKey  = `"access_key_id": "` + standin.KeyID + `", "access_key_secret": "` + standin.KeySecret + `"`
)

func cliProfile(fields string) string {
	return `{"current": "work", "profiles": [{"name": "other", "mode": "External"}, {"name": "work", ` + fields + `}]}`
}

// useHome leaves these files as the only source of credentials.
func useHome(t *testing.T, files map[string]string) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	useKey(t, "", "")
	for path, text := range files {
		check(t, os.MkdirAll(filepath.Join(home, filepath.Dir(path)), 0o700))
		check(t, os.WriteFile(filepath.Join(home, path), []byte(text), 0o600))
	}
}

func TestTheFirstSourceOfCredentialsIsUsedOrNamed(t *testing.T) {
	session := func(mode string, life time.Duration) string {
		return cliProfile(fmt.Sprintf(`"mode": %q, "access_key_id": %q, "access_key_secret": %q, "sts_token": %q, "sts_expiration": %d`,
			mode, standin.SessionKeyID, standin.KeySecret, standin.SessionToken, time.Now().Add(life).Unix()))
	}
	vault := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"AccessKeyId": %q, "AccessKeySecret": %q`, standin.SessionKeyID, standin.KeySecret)
		if r.URL.Path == "/whole" {
			fmt.Fprintf(w, `, "SecurityToken": %q, "Expiration": "2100-01-01T00:00:00Z"`, standin.SessionToken)
		}
		fmt.Fprint(w, "}")
	}))
	defer vault.Close()
	fromVault := func(path string) string {
		return cliProfile(`"mode": "CredentialsURI", "credentials_uri": "` + vault.URL + path + `"`)
	}
	for name, c := range map[string]struct{ cli, sdk, variable, value, want string }{
		"an access key":            {cli: cliProfile(`"mode": "AK", ` + accessKey)},
		"a byte-order mark":        {cli: "\ufeff" + cliProfile(`"mode": "AK", `+accessKey)},
		"StsToken":                 {cli: session("StsToken", -time.Hour)},
		"OAuth":                    {cli: session("OAuth", time.Hour)},
		"CloudSSO":                 {cli: session("CloudSSO", time.Hour)},
		"CredentialsURI":           {cli: fromVault("/whole")},
		"a profile never filled":   {cli: cliProfile(`"mode": ""`), sdk: sdkProfile},
		"the SDK's named profile":  {cli: cliProfile(`"mode": "OAuth"`), sdk: sdkProfile, variable: "ALIBABA_CLOUD_PROFILE", value: "default"},
		"profiles turned off":      {cli: cliProfile(`"mode": "OAuth"`), sdk: sdkProfile, variable: "ALIBABA_CLOUD_CLI_PROFILE_DISABLED", value: "true"},
		"OAuth with no keys":       {cli: cliProfile(`"mode": "OAuth"`), sdk: sdkProfile, want: "OAuth"},
		"expired":                  {cli: session("CloudSSO", -time.Hour), sdk: sdkProfile, want: "GetCallerIdentity --profile work"},
		"External":                 {cli: cliProfile(`"mode": "AK"`), variable: "ALIBABA_CLOUD_PROFILE", value: "other", want: "External"},
		"no secret in the profile": {cli: cliProfile(`"mode": "AK", "access_key_id": "a"`), sdk: sdkProfile, want: "profile work"},
		"no role in the profile":   {cli: cliProfile(`"mode": "RamRoleArn", ` + accessKey), sdk: sdkProfile, want: "RoleArn is empty"},
		"half an answer":           {cli: fromVault("/half"), sdk: sdkProfile, want: "CredentialsURI"},
		"not JSON":                 {cli: cliProfile(`"mode": "AK", ` + accessKey + ","), sdk: sdkProfile, want: "config.json"},
		"JSON that the SDK quotes": {cli: cliProfile(`"mode": "RamRoleArn", "expired_seconds": "9", ` + accessKey), want: "profile work"},
		"INI that the SDK quotes":  {sdk: "[default]\n" + standin.KeySecret + "\n", want: sdkConfig},
		"no such profile":          {cli: cliProfile(`"mode": "AK", ` + accessKey), variable: "ALIBABA_CLOUD_PROFILE", value: "absent", want: "absent"},
		"half of the variables":    {sdk: sdkProfile, variable: "ALIBABA_CLOUD_ACCESS_KEY_ID", value: "a", want: "ALIBABA_CLOUD_ACCESS_KEY_SECRET"},
		"half of sealer's":         {sdk: sdkProfile, variable: "ACCESSKEYID", value: "a", want: "ACCESSKEYSECRET"},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{cliConfig: c.cli, sdkConfig: c.sdk}
			for path, text := range files {
				if text == "" {
					delete(files, path)
				}
			}
			useHome(t, files)
			if c.variable != "" {
				t.Setenv(c.variable, c.value)
			}
			file := pools(t, 1, 0)
			seed, err := alicloud.New(file, t.TempDir(), "", cloud.Options{Transport: &laptop{account: standin.New()}})
			if c.want == "" {
				check(t, err)
				_, err = seed.Find(t.Context(), file)
				check(t, err)
				return
			}
			wantError(t, err, c.want)
			equal(t, "the error shows the secret", strings.Contains(fmt.Sprint(err), standin.KeySecret), false)
		})
	}
}

func TestAProfilesRegionIsNamedButMovesNoCluster(t *testing.T) {
	useHome(t, map[string]string{cliConfig: cliProfile(`"mode": "AK", "region_id": "cn-beijing", ` + accessKey)})
	for fields, warns := range map[string]bool{"{}": true, "{region: cn-chengdu}": false} {
		var notes string
		seed, err := alicloud.New(pools(t, 1, 0, "alicloud: "+fields), t.TempDir(), "", cloud.Options{Note: func(line string) { notes += line }})
		check(t, err)
		equal(t, "region", seed.Settings().Region, "cn-chengdu")
		equal(t, "warned, with "+fields, strings.Contains(notes, "cn-beijing"), warns)
	}
}
