package product

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	k8syaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/sealer-seed/sealer/plan"
)

// Errors here quote nothing of a Config, which may hold secrets.
var errNotMapping = errors.New("its data is not a YAML mapping")

// configure gives the new text of a Config's file.
func configure(c plan.Config, read func(string) (string, error)) (string, error) {
	data, err := process(c)
	toSecret := slices.Contains(c.Process, "toSecret")
	if err != nil || (!c.Merge && !toSecret) {
		return data, err
	}
	before, err := read(c.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", errors.New("the image has no such file to merge into; check the path, or use strategy: overwrite")
	}
	patch, patchErr := yaml.YAMLToJSON([]byte(data))
	if patchErr != nil || !strings.HasPrefix(string(patch), "{") {
		return "", errNotMapping
	}
	if toSecret {
		patch = []byte(`{"data":` + string(patch) + `}`)
	}
	if err != nil {
		return "", err
	}
	return mergeInto(before, patch, toSecret)
}

// process runs sealer's steps, on the whole data or on each of its values.
func process(c plan.Config) (string, error) {
	steps := slices.DeleteFunc(slices.Clone(c.Process), func(step string) bool { return step == "toSecret" || step == "value" })
	if len(steps) == len(c.Process) {
		return transcode(c.Data, steps)
	}
	// A Secret's data is in Base64, whether or not the file says so.
	if slices.Contains(c.Process, "toSecret") && !slices.Contains(steps, "toBase64") {
		steps = append(steps, "toBase64")
	}
	var fields map[string]json.RawMessage
	if yaml.Unmarshal([]byte(c.Data), &fields) != nil {
		return "", errNotMapping
	}
	results := map[string]string{}
	for name, field := range fields {
		var text string
		if json.Unmarshal(field, &text) != nil {
			asYAML, _ := yaml.JSONToYAML(field) // it came from YAML
			text = strings.TrimSuffix(string(asYAML), "\n")
		}
		var err error
		if results[name], err = transcode(text, steps); err != nil {
			return "", err
		}
	}
	text, err := yaml.Marshal(results)
	return string(text), err
}

func transcode(text string, steps []string) (string, error) {
	for _, step := range steps {
		if step == "toBase64" {
			text = base64.StdEncoding.EncodeToString([]byte(text))
			continue
		}
		asJSON, err := yaml.YAMLToJSON([]byte(text))
		text = string(asJSON)
		if err != nil {
			return "", errors.New("toJson needs YAML")
		}
	}
	return text, nil
}

// mergeInto patches every document of a file, or its Secrets. Mappings are merged, and lists replaced.
func mergeInto(file string, patch []byte, secretsOnly bool) (string, error) {
	var documents []string
	patched := false
	for reader := k8syaml.NewYAMLReader(bufio.NewReader(strings.NewReader(file))); ; {
		text, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		document, parseErr := yaml.YAMLToJSON(text)
		var object struct{ Kind any }
		switch {
		case cmp.Or(err, parseErr, json.Unmarshal(document, &object)) != nil:
			return "", errors.New("the image's file is not made of YAML mappings")
		case string(document) == "null":
			continue
		case !secretsOnly || object.Kind == "Secret":
			if document, err = jsonpatch.MergePatch(document, patch); err == nil {
				text, err = yaml.JSONToYAML(document)
			}
			patched = true
		}
		if err != nil {
			return "", err
		}
		documents = append(documents, string(text))
	}
	if !patched && secretsOnly {
		return "", errors.New("the image's file holds no Secret")
	} else if !patched {
		text, err := yaml.JSONToYAML(patch)
		return string(text), err
	}
	return strings.Join(documents, "---\n"), nil
}
