package clusterfile

import (
	"testing"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/plantest"
)

func TestGetPrintsEveryFieldThatAClusterfileSets(t *testing.T) {
	rendered := func(spec plan.Spec) (all string) {
		for _, provider := range []Provider{BareMetal, AliCloud} {
			text, err := Render(spec, &File{Provider: provider})
			if err != nil {
				t.Fatal(err)
			}
			all += string(text)
		}
		return all
	}
	exempt := plantest.Exemptions{
		"it comes from the image": `Image.Digest Image.Kubernetes Image.EtcdTag Image.CoreDNSTag Image.PauseTag Image.Size
			Image.Architectures Image.Core Image.Extras Image.Charts Image.Rootfs Image.Product Rendered`,
		"the seed turns it on for every file":   "Hardened CheckCredentials GracefulShutdown",
		"a flag or a command sets it":           "Agents StageOnly Renewal Prune Chore RebootsPutOff Hosts.Maintenance",
		"the Clusterfile only names its source": "Registries.CA Registries.Password Backup.S3.CA Manifests.Text Charts.Values",
		"it is a secret":                        "Files.Content Pools.Files.Content Backup.S3.SecretKey",
		"it travels with the image":             "Trust.Signature",
		"it comes from the Clusterfile at hand": "Cloud.Workers Cloud.User Cloud.AuthorizedKey",
		"it is our own record":                  "Image.Declared Hosts.ID Hosts.KeyID Hosts.Replaces Hosts.Facts Hosts.Joined Hosts.First Hosts.Retires",
	}
	plantest.CheckEveryField(t, exempt, func(before, after plan.Spec) bool { return rendered(before) != rendered(after) })
}
