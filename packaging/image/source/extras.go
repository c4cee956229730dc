package source

import (
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/sealer-seed/sealer/packaging/image"
)

// resolveExtras parts the images of registries, whose names it qualifies, from those of this machine.
func resolveExtras(given, builtIn []string) (remote []string, local []LocalImage, _ error) {
	for _, text := range given {
		if IsLocalImage(text) {
			parsed, err := ParseLocalImage(text)
			if err != nil {
				return nil, nil, err
			}
			local = append(local, parsed)
			continue
		}
		ref, err := qualify(strings.TrimPrefix(text, "docker://"))
		if err != nil {
			return nil, nil, fmt.Errorf("extra image %q: %w; for a file, write docker-archive:PATH, oci-archive:PATH or oci:DIRECTORY", text, err)
		}
		if !slices.Contains(builtIn, ref) && !slices.Contains(remote, ref) {
			remote = append(remote, ref)
		}
	}
	return remote, local, nil
}

// qualify spells a name as containerd does: nginx is docker.io/library/nginx:latest.
func qualify(name string) (string, error) {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return "", err
	}
	return reference.TagNameOnly(named).String(), nil
}

// storedName is the name in a cluster image of a qualified reference: by its tag if it has one, and else by its digest.
func storedName(ref string) string {
	tagged, _, _ := strings.Cut(ref, "@")
	if image.Repository(ref) == tagged {
		return ref
	}
	return tagged
}

// stillToPull leaves out the references that held answers. A pinned image whose tag names another is pulled without that tag.
func stillToPull(wanted []string, held []image.Container) []string {
	var pulls []string
	for _, ref := range slices.Sorted(slices.Values(wanted)) { // so the order given does not decide who gets a tag
		if slices.ContainsFunc(held, func(c image.Container) bool { return c.Answers(ref) }) {
			continue
		}
		name := storedName(ref)
		taken := slices.ContainsFunc(held, func(c image.Container) bool { return c.Reference == name }) ||
			slices.ContainsFunc(pulls, func(other string) bool { return storedName(other) == name })
		if taken {
			_, pin, _ := strings.Cut(ref, "@")
			ref = image.Repository(ref) + "@" + pin
		}
		if !slices.Contains(pulls, ref) {
			pulls = append(pulls, ref)
		}
	}
	return pulls
}
