package clusterfile

import "testing"

// The spec stores this text, so a change to it would update the addon of every cluster that has tolerations.
func TestTolerationsAreStoredAsTheFirstReleaseDid(t *testing.T) {
	file, err := Parse("Clusterfile", []byte(`
apiVersion: sealer.aliyun.com/v1alpha1
kind: Cluster
metadata: {name: demo}
spec:
  image: kubernetes:v1.37.2
  masters: {ipList: [192.0.2.1]}
  addons:
    ingress:
      enabled: true
      tolerations: [{tolerationSeconds: 0, effect: NoExecute, value: b, key: a}, {operator: Exists}]
`))
	if err != nil {
		t.Fatal(err)
	}
	const want = `[{"key":"a","operator":"Equal","value":"b","effect":"NoExecute","tolerationSeconds":0},{"operator":"Exists"}]`
	if got := string(file.BuiltIns["ingress"].Tolerations); got != want {
		t.Errorf("got %s", got)
	}
}
