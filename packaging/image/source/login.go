package source

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/types"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// ParseRegistry returns a registry as host[:port]. It takes the URL of one, too.
func ParseRegistry(text string) (string, error) {
	host := strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(text, "https://"), "http://"), "/")
	registry, err := name.NewRegistry(host, name.StrictValidation)
	if err != nil {
		// The text is not quoted, because it may hold a password.
		return "", errors.New("write the registry as host[:port], such as registry.example.com")
	}
	return registry.RegistryStr(), nil
}

// Login has a registry check the credentials, and then keeps them where `docker login` does:
// with Docker's credential helper if one is set, and otherwise in its file.
func Login(ctx context.Context, host, user, password string, access Access) error {
	registry, err := name.NewRegistry(host)
	if err != nil {
		return err
	}
	file, err := config.Load(os.Getenv("DOCKER_CONFIG"))
	if err != nil {
		return fmt.Errorf("%w; repair or remove that file, which was left as it is", err)
	}
	access, registry = access.toRegistry(registry)
	err = access.retry(ctx, func() error { return tryLogin(ctx, access, registry, &authn.Basic{Username: user, Password: password}) })
	if status := statusOf(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		return fmt.Errorf("%s refuses the login of %s; check the user name and the password", host, user)
	} else if err != nil {
		return fmt.Errorf("log in to %s: %w", host, withRegistryRemedy(err, registry, "check that it is a registry"))
	}

	key := registry.RegistryStr()
	if key == name.DefaultRegistry {
		key = authn.DefaultAuthKey
	}
	if err := file.GetCredentialsStore(key).Store(types.AuthConfig{ServerAddress: key, Username: user, Password: password}); err != nil {
		return fmt.Errorf("keep the login of %s: %w", host, err)
	}
	return nil
}

func tryLogin(ctx context.Context, access Access, registry name.Registry, credentials authn.Authenticator) error {
	authorized, err := transport.NewWithContext(ctx, registry, credentials, access, nil)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, registry.Scheme()+"://"+registry.RegistryStr()+"/v2/", nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: authorized}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return transport.CheckError(response, http.StatusOK)
}
