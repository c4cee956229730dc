package clusterfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sealer-seed/sealer/plan/compat"
)

// ConvertOptions are the choices that a converted file leaves open.
type ConvertOptions struct {
	// Image, if set, takes the place of the one that the file's version of Kubernetes suggests.
	Image string
	// Provider is empty for the usual one: BareMetal for RKE, and Container for GKE.
	Provider Provider
	// Recipients become backup.recipients.
	Recipients []string
	// Installable says why a full version of Kubernetes cannot be installed, if it cannot.
	Installable func(version string) error
}

// defaultKubernetes is for files that name no version. The end-to-end tests install it.
const defaultKubernetes = "v1.37.2"

// conversion is a Clusterfile in the making.
type conversion struct {
	*draft
	ConvertOptions
	metadata *draft
}

// Convert writes a valid Clusterfile for RKE's cluster.yml or for GKE's cluster properties. What has no
// equivalent is a warning, and a comment at the top. On mistakes the error is an *InvalidError.
func Convert(filename string, data []byte, options ConvertOptions) (text []byte, warnings []Problem, _ error) {
	r := newReader(filename)
	top, convert := r.convertible(data)
	if convert == nil {
		return nil, nil, r.err()
	}
	document := r.draftOf(place(top.value))
	document.set("apiVersion", top.value, apiVersion)
	document.set("kind", top.value, "Cluster")
	c := &conversion{metadata: document.in("metadata"), draft: document.in("spec"), ConvertOptions: options}
	convert(c, r.section(top.value))
	c.recipients()
	r.closeSections()
	if len(r.mistakes) == 0 {
		r.inline = expansion{}
		r.cluster(r.clusterName(c.metadata.value), c.value)
	}
	if err := r.err(); err != nil {
		return nil, nil, err
	}
	warnings = inLineOrder(r.warnings)
	var comments []byte
	for _, w := range warnings {
		comments = fmt.Appendf(comments, "# %s\n", strings.TrimPrefix(w.String(), w.File+":"))
	}
	if len(comments) > 0 {
		comments = append([]byte("# What differs from the original, by its line:\n"), comments...)
	}
	text, err := encode(document.node)
	return append(comments, text...), warnings, err
}

func (r *reader) convertible(data []byte) (top mapping, convert func(*conversion, *section)) {
	documents, ok := r.documents(data)
	if !ok {
		return top, nil
	}
	top.line = 1
	if len(documents) > 0 {
		top = r.mapping(documents[0])
	}
	convert = converterFor(top)
	if top.malformed {
		return top, nil
	}
	switch {
	case top.get("kind").given():
		r.fail(
			top.get("kind"),
			"the file is neither RKE's nor GKE's",
			"a Clusterfile of any of sealer's dialects needs no conversion; give it to validate or apply",
		)
	case convert == nil:
		r.fail(
			top.value,
			"the file is neither RKE's nor GKE's",
			"give a cluster.yml, which has nodes, or a configuration whose resources hold a GKE cluster",
		)
	case len(documents) > 1:
		r.fail(
			documents[1],
			"a second document follows",
			"keep one cluster in each file; within addons, indent each --- like the lines around it",
		)
	default:
		return top, convert
	}
	return top, nil
}

func converterFor(top mapping) func(*conversion, *section) {
	has := func(names ...string) bool {
		return slices.ContainsFunc(top.entries, func(e entry) bool { return slices.Contains(names, fold(e.key)) })
	}
	switch {
	case has("nodes", "services", "kubernetesversion", "systemimages", "sshkeypath", fold(rancherWrapper)):
		return (*conversion).rke
	case has("resources", "properties", "zone", "location", "cluster", "nodepools", "initialnodecount"):
		return (*conversion).gke
	}
	return nil
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// name gives the cluster the nearest name that it can have.
func (c *conversion) name(at value, fallback string) {
	given := cmp.Or(c.r.text(at), fallback)
	name := notInName.ReplaceAllString(strings.ToLower(given), "-")
	name = cmp.Or(strings.Trim(name[:min(len(name), maxNameLength)], "-"), fallback)
	if name != given {
		c.r.warn(at, "is changed, since a cluster's name is a lower-case DNS label", "check metadata.name")
	}
	c.metadata.set("name", at, name)
}

var kubernetesVersion = regexp.MustCompile(`(?:^|:)v?(1\.[0-9]{1,3})(\.[0-9]{1,3})?(?:$|[-+@])`)

// image names the cluster image of the version at a place, which may be empty.
func (c *conversion) image(at value) {
	const remedy = "name the image with --image, such as kubernetes:" + defaultKubernetes
	text, version := c.r.text(at), defaultKubernetes
	match := kubernetesVersion.FindStringSubmatch(text)
	switch {
	case c.Image != "":
		if text != "" {
			c.r.warn(at, "is left out, since --image names the image", "check that the flags and manifests suit its version")
		}
		c.set("image", value{path: "--image"}, c.Image)
		c.r.target = targetOf(c.Image)
		return
	case match == nil:
		c.r.warn(at, "gives no exact version of Kubernetes, so the image is that of "+version, remedy)
	case match[2] == "":
		version = "v" + match[1] + ".0"
		c.r.warn(at, "gives no patch release, so the image is that of "+version, remedy)
	default:
		version = "v" + match[1] + match[2]
	}
	if err := c.Installable(version); err != nil {
		c.r.warn(at, err.Error(), remedy)
	}
	c.set("image", at, "kubernetes:"+version)
	c.r.target = compat.Of(version)
}

const ingressDiffers = "the ingress controller here is Traefik, on each worker's ports 80 and 443"
