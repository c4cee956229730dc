package source

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// The transports are named as in containers-transports(5).
const (
	dockerArchive = "docker-archive"
	dockerDaemon  = "docker-daemon"
	ociArchive    = "oci-archive"
	ociLayout     = "oci"
)

var localSyntax = regexp.MustCompile(`^(?:([^=]+)=)??(docker-archive|docker-daemon|oci-archive|oci|containers-storage|dir):(.*)$`)

// LocalImage says where container images are on this machine. It is written [NAME=]TRANSPORT:DETAILS, with skopeo's transports.
type LocalImage struct {
	// Path is that of the archive or the layout. It is empty for the engine.
	Path string

	text, transport string
	// selector chooses among the images that are there; without it all are taken.
	selector string
	// name is qualified, and replaces that which the image has.
	name string
}

// IsLocalImage reports whether text begins with one of the transports that need no registry.
func IsLocalImage(text string) bool { return localSyntax.MatchString(text) }

// ParseLocalImage reads text for which IsLocalImage holds. It opens nothing.
func ParseLocalImage(text string) (LocalImage, error) {
	match := localSyntax.FindStringSubmatch(text)
	if match == nil || match[3] == "" {
		return LocalImage{}, fmt.Errorf("%q names no file or image; write it as docker-archive:web.tar or docker-daemon:web:1.2", text)
	}
	l := LocalImage{text: text, transport: match[2]}
	details := match[3]
	var err error
	switch l.transport {
	case dockerDaemon:
		// For a name with no tag, the engine would save every tag.
		l.selector = details
		if !strings.ContainsAny(details[strings.LastIndex(details, "/")+1:], ":@") {
			l.selector += ":latest"
		}
	case dockerArchive, ociArchive, ociLayout:
		drive := filepath.VolumeName(details)
		l.Path, l.selector, _ = strings.Cut(details[len(drive):], ":")
		l.Path = drive + l.Path
	default:
		return l, fmt.Errorf("%q: that transport cannot be read; make an archive with `podman save` or `skopeo copy`, and name that", text)
	}
	if match[1] != "" {
		l.name, err = qualify(match[1])
	}
	if err != nil {
		return l, fmt.Errorf("%q: the name before =: %w", text, err)
	}
	return l, nil
}

// String gives the text as it was written.
func (l LocalImage) String() string { return l.text }
