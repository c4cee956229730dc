package cloud

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/auth/credentials"
	sdkerrors "github.com/aliyun/alibaba-cloud-sdk-go/sdk/errors"

	"github.com/sealer-seed/sealer/internal/userfiles"
)

const (
	cliConfig = "~/.aliyun/config.json"
	sdkConfig = "~/.alibabacloud/credentials"
	setKeys   = "set ALIBABA_CLOUD_ACCESS_KEY_ID and ALIBABA_CLOUD_ACCESS_KEY_SECRET"
)

// ErrNoCredentials means that no source of them is set up.
var ErrNoCredentials = errors.New("no credentials for Alibaba Cloud were found; " + setKeys + ", or run `aliyun configure`")

// keys is a source of credentials that is safe for concurrent use, as the SDK's are not.
type keys struct {
	// name and remedy are for errors.
	name, remedy string
	// region is the one that a profile names.
	region string

	mu     sync.Mutex
	source credentials.CredentialsProvider
}

func (k *keys) GetCredentials() (*credentials.Credentials, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	found, err := k.source.GetCredentials()
	if err != nil {
		return nil, k.failure(safeCause(err))
	}
	return found, nil
}

func (*keys) GetProviderName() string { return "sealer" }

func (k *keys) failure(cause string) error {
	return fmt.Errorf("no credentials for Alibaba Cloud came from %s: %s; %s", k.name, cause, cmp.Or(k.remedy, "correct that, or "+setKeys))
}

// safeCause leaves out the SDK's free text, which quotes whole files, replies and signed URLs.
func safeCause(err error) string {
	if refusal, ok := errors.AsType[*sdkerrors.ServerError](err); ok {
		return fmt.Sprintf("the answer was %d %s", refusal.HttpStatus(), refusal.ErrorCode())
	}
	if mistake, ok := errors.AsType[*sdkerrors.ClientError](err); ok {
		return mistake.Message()
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err.Error()
	}
	return "it cannot be read, or is incomplete"
}

// findKeys takes the first source that is set up. One that fails is an error, since the next may be another account.
func findKeys(role string) (*keys, error) {
	k, err := firstSource(role)
	if err == nil {
		_, err = k.GetCredentials()
	}
	return k, err
}

// firstSource follows the SDK's chain, with sealer's variables after its own. It gives the metadata
// service only for a role that is named, so a laptop never waits on that address.
func firstSource(ownRole string) (*keys, error) {
	if os.Getenv("ALIBABA_CLOUD_ACCESS_KEY_ID") != "" {
		return &keys{name: "the environment", remedy: setKeys, source: credentials.NewEnvironmentVariableCredentialsProvider()}, nil
	}
	if id := os.Getenv("ACCESSKEYID"); id != "" {
		k := &keys{name: "the environment", remedy: "set ACCESSKEYID and ACCESSKEYSECRET"}
		return k, k.useStatic(id, os.Getenv("ACCESSKEYSECRET"), "")
	}
	if ownRole != "" {
		return roleKeys(ownRole)
	}
	if source, err := credentials.NewOIDCCredentialsProviderBuilder().Build(); err == nil {
		return &keys{name: "the OIDC token of ALIBABA_CLOUD_OIDC_TOKEN_FILE", source: source}, nil
	}
	if k, err := profileKeys(os.Getenv("ALIBABA_CLOUD_PROFILE")); k != nil || err != nil {
		return k, err
	}
	if role := os.Getenv("ALIBABA_CLOUD_ECS_METADATA"); role != "" {
		return roleKeys(role)
	}
	if source, err := credentials.NewURLCredentialsProviderBuilderBuilder().Build(); err == nil {
		return &keys{name: "ALIBABA_CLOUD_CREDENTIALS_URI", source: source}, nil
	}
	return nil, ErrNoCredentials
}

func (k *keys) useStatic(id, secret, token string) error {
	if id == "" || secret == "" {
		return k.failure("the key's ID or its secret is missing")
	}
	k.source = credentials.NewStaticSTSCredentialsProvider(id, secret, token)
	return nil
}

func roleKeys(role string) (*keys, error) {
	source, err := credentials.NewECSRAMRoleCredentialsProviderBuilder().WithRoleName(role).Build()
	k := &keys{name: "this host's RAM role " + role, remedy: "check that ECS may assume that role", source: source}
	if err != nil {
		return nil, k.failure("the metadata service is turned off by ALIBABA_CLOUD_ECS_METADATA_DISABLED")
	}
	return k, nil
}

// profileKeys looks for the named profile, or else the default one, in the CLI's file and then in the SDK's. It may find none.
func profileKeys(name string) (*keys, error) {
	p, err := readCLIProfile(name)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w; correct it, or %s", cliConfig, err, setKeys)
	}
	// The CLI starts its file with a profile that has no mode.
	if p.Mode != "" {
		return p.keys()
	}
	named := os.Getenv("ALIBABA_CLOUD_CREDENTIALS_FILE")
	if _, err := userfiles.Dir("").Read(sdkConfig); err == nil || named != "" {
		return &keys{
			name:   fmt.Sprintf("the profile %s of %s", cmp.Or(name, "default"), cmp.Or(named, sdkConfig)),
			source: credentials.NewProfileCredentialsProviderBuilder().Build(),
		}, nil
	}
	if name != "" {
		return nil, fmt.Errorf("%s has no profile %s; correct ALIBABA_CLOUD_PROFILE", cliConfig, name)
	}
	return nil, nil
}

// cliProfile is one that `aliyun configure` has written.
type cliProfile struct {
	Name, Mode string
	ID         string `json:"access_key_id"`
	Secret     string `json:"access_key_secret"`
	Token      string `json:"sts_token"`
	Expiry     int64  `json:"sts_expiration"`
	URI        string `json:"credentials_uri"`
	Region     string `json:"region_id"`
}

func readCLIProfile(name string) (none cliProfile, _ error) {
	path, _ := userfiles.Dir("").Path(cliConfig) // with no home directory there is no profile
	if path == "" || strings.EqualFold(os.Getenv("ALIBABA_CLOUD_CLI_PROFILE_DISABLED"), "true") {
		return none, nil
	}
	text, err := userfiles.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return none, nil
	}
	var config struct {
		Current  string
		Profiles []cliProfile
	}
	if err == nil {
		err = json.Unmarshal(text, &config)
	}
	return first(slices.DeleteFunc(config.Profiles, func(p cliProfile) bool { return p.Name != cmp.Or(name, config.Current) }), err)
}

func (p cliProfile) keys() (*keys, error) {
	k := &keys{name: fmt.Sprintf("the profile %s of %s, in mode %s", p.Name, cliConfig, p.Mode), region: p.Region}
	switch p.Mode {
	case "AK":
		return k, k.useStatic(p.ID, p.Secret, "")
	case "StsToken":
		return k, k.useStatic(p.ID, p.Secret, p.Token)
	case "OAuth", "CloudSSO":
		// The CLI keeps the keys of the session in the profile, and renews them with any call.
		k.remedy = "renew them with `aliyun sts GetCallerIdentity --profile " + p.Name + "`"
		if time.Now().Unix() >= p.Expiry {
			return nil, k.failure("its keys have expired")
		}
		return k, k.useStatic(p.ID, p.Secret, p.Token)
	case "CredentialsURI":
		source, err := credentials.NewURLCredentialsProviderBuilderBuilder().WithUrl(p.URI).Build()
		if err != nil {
			return nil, k.failure(safeCause(err))
		}
		k.source = source
	case "RamRoleArn", "ChainableRamRoleArn", "EcsRamRole", "OIDC":
		k.source = credentials.NewCLIProfileCredentialsProviderBuilder().WithProfileName(p.Name).Build()
	default:
		k.remedy = "name another in ALIBABA_CLOUD_PROFILE, or " + setKeys
		return nil, k.failure("that mode is not supported")
	}
	return k, nil
}
