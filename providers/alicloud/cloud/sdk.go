package cloud

// Only this file and credentials.go know the SDK, whose support has ended.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/aliyun/alibaba-cloud-sdk-go/sdk"
	sdkerrors "github.com/aliyun/alibaba-cloud-sdk-go/sdk/errors"
	"github.com/aliyun/alibaba-cloud-sdk-go/sdk/requests"
)

// callDeadline outlasts RunInstances, the slowest call.
const callDeadline = 90 * time.Second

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
