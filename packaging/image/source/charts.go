package source

import (
	"archive/tar"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"
	"go.yaml.in/yaml/v3"

	"github.com/sealer-seed/sealer/packaging/image"
)

var releaseName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,51}[a-z0-9])?$`)

func resolveCharts(paths []string) (map[string]string, error) {
	charts := map[string]string{}
	for _, file := range paths {
		name, err := chartName(file)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s is not a packaged chart: %w; make one with `helm package` or `helm pull`", file, err)
		case !releaseName.MatchString(name):
			return nil, fmt.Errorf("the chart %s is named %.80q, which cannot name a release", file, name)
		case charts[name] != "":
			return nil, fmt.Errorf("%s and %s are both the chart %s; keep one", charts[name], file, name)
		}
		charts[name] = file
	}
	return charts, nil
}

func chartName(file string) (string, error) {
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer f.Close()
	unzipped, err := gzip.NewReader(f)
	if err != nil {
		return "", err
	}
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if err != nil {
			return "", fmt.Errorf("look for its Chart.yaml: %w", err)
		}
		if _, inside, _ := strings.Cut(path.Clean(header.Name), "/"); inside == "Chart.yaml" {
			var chart struct{ Name string }
			if err := yaml.NewDecoder(io.LimitReader(archive, image.MaxMetadataSize)).Decode(&chart); err != nil {
				return "", err
			}
			// One that is cut short fails here, not on a master.
			_, err = io.Copy(io.Discard, io.LimitReader(unzipped, maxDownloadSize))
			return chart.Name, err
		}
	}
}

func putChart(store *image.Store, name, file string) (image.File, error) {
	f, err := os.Open(file)
	if err != nil {
		return image.File{}, err
	}
	defer f.Close()
	return store.PutFile(name+".tgz", image.Chart, f)
}
