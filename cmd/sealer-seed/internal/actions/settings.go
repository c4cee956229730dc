package actions

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/badinput"
	"github.com/sealer-seed/sealer/internal/userfiles"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/clusterfile"
	"github.com/sealer-seed/sealer/plan/manifest"
)

const (
	// maxTexts bounds manifests, values and certificates together. They travel in one entry of the log.
	maxTexts      = 1 << 20
	fetchDeadline = time.Minute
)

// readSettings fills in the texts that the Clusterfile points to, and reports all mistakes at once.
func readSettings(ctx context.Context, file *clusterfile.File, dir userfiles.Dir) (plan.Settings, error) {
	settings := file.Settings
	settings.Registries = slices.Clone(settings.Registries)
	settings.Manifests = slices.Clone(settings.Manifests)
	settings.Charts = slices.Clone(settings.Charts)
	mistakes := readHostFiles(&settings, dir)
	mistakes = append(mistakes, readTrustedKeys(&settings.Trust, dir)...)
	s3, s3Mistakes := readS3(ctx, file, dir)
	settings.Backup.S3, mistakes = s3, append(mistakes, s3Mistakes...)
	total := len(s3.CA)
	read := func(field, source string, check func(string) (string, error)) string {
		if total > maxTexts || ctx.Err() != nil {
			return ""
		}
		text, err := readText(ctx, dir, source)
		if err == nil {
			text, err = check(text)
		}
		total += len(text)
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s: %w", field, err))
		}
		return text
	}
	for i := range settings.Registries {
		r, field := &settings.Registries[i], fmt.Sprintf("spec.registries[%d]", i)
		if r.CAFile != "" {
			r.CA = read(field+".caFile", r.CAFile, onlyCertificates)
		}
		var err error
		if r.Password, err = dir.Password(userfiles.Secret(file.RegistryPasswords[i])); err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s.password: %w", field, err))
		}
	}
	for i := range settings.Manifests {
		m := &settings.Manifests[i]
		total += len(m.Text)
		if m.Source != "" {
			m.Text = read(fmt.Sprintf("spec.manifests[%d]", i), m.Source, checkManifest)
		}
	}
	for i := range settings.Charts {
		c := &settings.Charts[i]
		for j, path := range c.ValuesFiles {
			c.Values = append(c.Values, read(fmt.Sprintf("spec.charts[%d].valuesFiles[%d]", i, j), path, checkValues))
		}
	}
	if ctx.Err() != nil {
		return settings, context.Cause(ctx)
	}
	if total > maxTexts {
		mistakes = append(
			mistakes,
			fmt.Errorf(
				"manifests, values and certificates take at least %d bytes, and the limit is %d; put large manifests in a chart",
				total,
				maxTexts,
			),
		)
	}
	return settings, badinput.Wrap(errors.Join(mistakes...))
}

// onlyCertificates drops any key that shares the file, which must not reach the hosts.
func onlyCertificates(text string) (string, error) {
	var certificates []byte
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	if certificates == nil {
		return "", errors.New("it holds no certificate in PEM form")
	}
	return string(certificates), nil
}

func checkManifest(text string) (string, error) {
	return text, clusterfile.CheckYAML(text, func() error {
		_, err := manifest.Parse(text)
		return err
	})
}

func checkValues(text string) (string, error) {
	return text, clusterfile.CheckYAML(text, func() error {
		if yaml.Unmarshal([]byte(text), new(map[string]any)) != nil {
			return errors.New("it is not a YAML mapping")
		}
		return nil
	})
}

// readText reads a file or a URL.
func readText(ctx context.Context, dir userfiles.Dir, source string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchDeadline)
	defer cancel()
	body, err := openSource(ctx, dir, source)
	if err != nil {
		return "", err
	}
	defer body.Close()
	text, err := userfiles.Document(body, maxTexts)
	if errors.Is(err, userfiles.ErrTooLarge) {
		err = fmt.Errorf("%w; put large manifests and values in a chart", err)
	}
	return text, err
}

func openSource(ctx context.Context, dir userfiles.Dir, source string) (io.ReadCloser, error) {
	if !strings.HasPrefix(source, "http://") && !strings.HasPrefix(source, "https://") {
		path, err := dir.Path(source)
		if err != nil {
			return nil, err
		}
		return os.Open(path)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	var response *http.Response
	if err == nil {
		response, err = http.DefaultClient.Do(request)
	}
	// The URL may hold a token.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("fetch it: %w", failed.Err)
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the server answered %s", response.Status), response.Body.Close())
	}
	return response.Body, nil
}
