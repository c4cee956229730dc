package product

import (
	"testing"

	"github.com/sealer-seed/sealer/packaging/image"
	"github.com/sealer-seed/sealer/plan/kubefile"
)

func TestMergedAppsRunAfterTheBases(t *testing.T) {
	w, _ := withFiles(t, map[string]string{"net.sh": "echo network", "chart/Chart.yaml": chartFile})
	base, err := w.build(t, "CNI net local://net.sh\nAPP shop local://a.yaml\nLAUNCH net")
	check(t, err)
	appsOf := func(name, text string) image.Entry {
		instructions, err := kubefile.Parse("K", []byte("FROM scratch\n"+text))
		check(t, err)
		img, err := Build(t.Context(), w.store, instructions, w.Options)
		check(t, err)
		return image.Entry{Reference: name, Image: img}
	}
	merge := func(apps ...image.Entry) (*image.Image, error) {
		return Merge(t.Context(), w.store, base, apps, w.BuildOptions)
	}

	img, err := merge(
		appsOf("tools:1", "COPY a.yaml manifests/\nCMDS kubectl apply -f manifests/a.yaml"),
		appsOf("shop:1", "KUBEVERSION >=1.30\nAPP shop local://chart\nLAUNCH shop"),
	)
	check(t, err)
	equal(t, w.launch(t, img), "network\nkubectl apply -f manifests/a.yaml\nhelm upgrade --install shop @shop")
	equal(t, w.files(t, img), []string{"application/apps/net/net.sh", "application/apps/shop/Chart.yaml", "manifests/a.yaml"})
	merged := img.Describe("")
	equal(t, []any{merged.Core, merged.Product.Network, len(merged.Charts)}, []any{base.Describe("").Core, true, 1})

	_, err = merge(appsOf("old:1", "KUBEVERSION <1.20"))
	wantError(t, err, "old:1 has KUBEVERSION <1.20")
	_, err = merge(image.Entry{Reference: "base:1", Image: base})
	wantError(t, err, "a Kubernetes of its own")
	w.Architectures = []string{"arm64"}
	_, err = merge(appsOf("arm:1", "CMDS ls"))
	wantError(t, err, "shares no architecture")
}
