package cloud

// This is the only file that knows the SDK, whose support has ended.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk"
	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/auth/credentials"
	sdkerrors "github.com/aliyun/alibaba-cloud-sdk-go/sdk/errors"
	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
)

// callDeadline outlasts RunInstances, the slowest call.
const callDeadline = 90 * time.Second

// ErrNoCredentials means that nothing in the chain gave any.
var ErrNoCredentials = errors.New(
	"no credentials for Alibaba Cloud were found; set ALIBABA_CLOUD_ACCESS_KEY_ID and ALIBABA_CLOUD_ACCESS_KEY_SECRET, or run `aliyun configure`",
)

// keys is a source of credentials that is safe for concurrent use, as the SDK's are not.
type keys struct {
	mu     sync.Mutex
	source credentials.CredentialsProvider
}

func (k *keys) GetCredentials() (*credentials.Credentials, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.source.GetCredentials()
}

func (*keys) GetProviderName() string { return "sealer" }

// findKeys is the SDK's chain, with sealer's variables after its own. It asks the metadata
// service only for a role that is named, so a laptop never waits on that address.
func findKeys(role string) (*keys, error) {
	chain := []credentials.CredentialsProvider{credentials.NewEnvironmentVariableCredentialsProvider()}
	add := func(source credentials.CredentialsProvider, err error) {
		if err == nil {
			chain = append(chain, source)
		}
	}
	if id, secret := os.Getenv("ACCESSKEYID"), os.Getenv("ACCESSKEYSECRET"); id != "" && secret != "" {
		add(credentials.NewStaticAKCredentialsProvider(id, secret), nil)
	}
	add(credentials.NewOIDCCredentialsProviderBuilder().Build())
	chain = append(
		chain,
		credentials.NewCLIProfileCredentialsProviderBuilder().Build(),
		credentials.NewProfileCredentialsProviderBuilder().Build(),
	)
	role = cmp.Or(role, os.Getenv("ALIBABA_CLOUD_ECS_METADATA"))
	if role != "" {
		add(credentials.NewECSRAMRoleCredentialsProviderBuilder().WithRoleName(role).Build())
	}
	if os.Getenv("ALIBABA_CLOUD_CREDENTIALS_URI") != "" {
		add(credentials.NewURLCredentialsProviderBuilderBuilder().Build())
	}
	for _, source := range chain {
		if _, err := source.GetCredentials(); err == nil {
			return &keys{source: source}, nil
		}
	}
	if role != "" {
		return nil, fmt.Errorf("this host was given no credentials for the RAM role %s; check that ECS may assume that role", role)
	}
	return nil, ErrNoCredentials
}

// withContext gives the SDK's requests the context that its calls do not take.
type withContext struct {
	ctx       context.Context
	transport http.RoundTripper
}

func (w withContext) RoundTrip(r *http.Request) (*http.Response, error) {
	return w.transport.RoundTrip(r.WithContext(w.ctx))
}

// send makes one attempt. Parameters go in the body, since a URL, with a password in it, ends up in errors and logs.
func (a *Account) send(ctx context.Context, service service, action string, p params, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, callDeadline)
	defer cancel()
	config := sdk.NewConfig().WithScheme(requests.HTTPS).WithAutoRetry(false)
	config.Transport = withContext{ctx, a.Transport}
	client, err := sdk.NewClientWithOptions(a.Cloud.Region, config, a.keys)
	if err != nil {
		return err
	}
	client.SetReadTimeout(callDeadline)
	r := requests.NewCommonRequest()
	r.Method, r.Scheme, r.Domain = requests.POST, requests.HTTPS, a.endpoint(service)
	r.Product, r.Version, r.ApiName = service.product, service.version, action
	for name, value := range p {
		if value != "" {
			r.FormParams[name] = value
		}
	}
	response, err := client.ProcessCommonRequest(r)
	if refusal, ok := errors.AsType[*sdkerrors.ServerError](err); ok {
		return &Error{Status: refusal.HttpStatus(), Code: refusal.ErrorCode(), Message: refusal.Message(), RequestID: refusal.RequestId()}
	}
	// The URL has the key's ID and a signature.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return unreachable{fmt.Errorf("reach %s: %w", r.Domain, failed.Err)}
	}
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(response.GetHttpContentBytes(), reply)
}
