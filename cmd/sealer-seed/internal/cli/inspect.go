package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sealer-seed/sealer/cmd/sealer-seed/internal/images"
	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan"
)

type inspection struct {
	listedImage
	Parts   []inspectedPart `json:"parts"`
	Product plan.Product    `json:"product,omitzero"`
	// Attachments are the signatures and SBOMs that the store has for it.
	Attachments []inspectedAttachment `json:"attachments,omitempty"`
}

// inspectedPart is a program, a chart or a container image.
type inspectedPart struct {
	Architecture string       `json:"architecture"`
	Kind         string       `json:"kind"`
	Name         string       `json:"name"`
	Digest       image.Digest `json:"digest"`
	Size         int64        `json:"size"`
	Roles        []plan.Role  `json:"roles"`
	// Index is a second digest by which pods may name a container image.
	Index image.Digest `json:"index,omitempty"`
}

func inspect(e image.Entry) inspection {
	found := inspection{listedImage: listed(e), Product: e.Image.Product}
	for _, arch := range e.Image.Architectures {
		onWorkers := e.Image.Containers(arch, plan.Worker)
		for _, f := range e.Image.Files(arch) {
			kind := cmp.Or(map[image.Component]string{image.Chart: "chart", image.Rootfs: "files"}[f.Component], "program")
			found.Parts = append(found.Parts, inspectedPart{arch, kind, f.Name, f.Digest, f.Blob.Size, f.Roles(), ""})
		}
		for _, c := range e.Image.Containers(arch, plan.Master) {
			part := inspectedPart{arch, "container", c.Reference, c.Manifest, 0, []plan.Role{plan.Master}, c.Index()}
			if slices.ContainsFunc(onWorkers, func(other image.Container) bool { return other.Reference == c.Reference }) {
				part.Roles = append(part.Roles, plan.Worker)
			}
			for _, b := range c.Blobs {
				part.Size += b.Size
			}
			found.Parts = append(found.Parts, part)
		}
	}
	return found
}

// indexes lists each container image that keeps its index, as a pod would pin it.
func (i inspection) indexes() []string {
	pinned := map[string]bool{}
	for _, p := range i.Parts {
		name, _, _ := strings.Cut(p.Name, "@")
		if p.Index != "" {
			pinned[name+"@"+string(p.Index)] = true
		}
	}
	return slices.Sorted(maps.Keys(pinned))
}

func (a *app) inspectCommand() *cobra.Command {
	var format outputFormat
	cmd := a.storeCommand(
		"inspect IMAGE",
		"Show what a cluster image holds, and which hosts get each part",
		func(_ context.Context, store *images.Store, args []string) error {
			entry, err := find(store, args[0])
			if err != nil {
				return err
			}
			found := inspect(entry)
			if found.Attachments, err = inspectAttachments(store, found.Digest); err != nil {
				return err
			}
			if format == asJSON {
				return a.printJSON(found)
			}
			fmt.Fprintf(a.stdout, "%s: Kubernetes %s, %d MiB, %s\n", cmp.Or(found.Name, "unnamed"), cmp.Or(found.Kubernetes, "none"),
				found.Size>>20, found.Digest)
			w := a.table("ARCHITECTURE\tKIND\tNAME\tSIZE\tROLES\tDIGEST")
			for _, p := range found.Parts {
				fmt.Fprintf(
					w,
					"%s\t%s\t%s\t%.1f MiB\t%s\t%.19s\n",
					p.Architecture,
					p.Kind,
					p.Name,
					float64(p.Size)/(1<<20),
					strings.Trim(fmt.Sprint(p.Roles), "[]"),
					p.Digest,
				)
			}
			for _, pinned := range found.indexes() {
				fmt.Fprintln(w, "index: "+pinned)
			}
			for _, c := range (plan.Spec{Image: plan.Image{Product: found.Product}}).Commands() {
				fmt.Fprintln(w, "runs: "+c.Text)
			}
			for _, name := range slices.Sorted(maps.Keys(found.Product.Labels)) {
				fmt.Fprintf(w, "label: %s=%s\n", name, found.Product.Labels[name])
			}
			for _, attachment := range found.Attachments {
				fmt.Fprintln(w, attachment)
			}
			return w.Flush()
		},
	)
	format.addTo(cmd)
	return cmd
}
