//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"path"
	"testing"
)

// statefulSet notes each start in its volume, as a user other than root.
const statefulSet = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: %[1]s}
spec:
  serviceName: none
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsUser: 1000, runAsGroup: 1000%[2]s}
      containers:
      - name: writer
        image: busybox:lab
        command: [/bin/busybox, sh, -ec, "echo started >>/data/starts; exec /bin/busybox sleep 9999"]
        volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

const (
	sharedClaim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: shared},
  spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`
	otherDefaultClass = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/other,
  metadata: {name: other, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`
	localVolumes = "storage: {local: {enabled: true}}"
	applyText    = `printf %s "$1" | kubectl apply -f -`
)

// TestVolumes has one master and one worker.
func TestVolumes(t *testing.T) {
	runAs(t, &smallCluster)
	s := newSite(t, "vol", 1, 1)
	master, worker := s.masters[0], s.workers[0]
	t.Cleanup(func() {
		if t.Failed() {
			s.explainVolumes(t)
		}
	})
	// start gives the directory of a new StatefulSet's volume.
	start := func(t *testing.T, name, security string) string {
		sh(t, master, applyText, fmt.Sprintf(statefulSet, name, security))
		holds(t, master, `kubectl wait --for condition=Ready "pod/$1-0"`, name)
		return sh(
			t,
			master,
			`kubectl get pv "$(kubectl get pvc "data-$1-0" -o jsonpath={.spec.volumeName})" -o jsonpath={.spec.local.path}`,
			name,
		)
	}
	var db string
	starts := "0"
	// awaitStart waits for the pod to add to what its earlier runs wrote.
	awaitStart := func(t *testing.T) {
		holds(t, worker, `test "$(wc -l <"$1/starts")" -gt "$2"`, db, starts)
		holds(t, master, "kubectl wait --for condition=Ready pod/db-0")
		starts = sh(t, worker, `wc -l <"$1/starts"`, db)
	}
	const isDefault = `kubectl describe storageclass sealer-local | grep 'IsDefaultClass: *Yes'`

	s.declare(t, localVolumes)
	s.seed(t, apply...)
	sh(t, master, isDefault)
	s.expect(t, 0, []string{"status"}, "features: NetworkPolicy, local volumes in /var/lib/sealer-volumes\n")
	s.wantGetToChangeNothing(t)
	for _, h := range s.hosts() {
		sh(t, h, "systemctl disable --now sealer-agent")
	}

	stage(t, "a claim binds with every agent stopped, and only its pod can read it", func(t *testing.T) {
		db = start(t, "db", ", fsGroup: 2000")
		awaitStart(t)
		wantOutput(t, worker, "stat -c %u:%g "+db+"/starts", "1000:2000")
		sh(t, worker, `setpriv --reuid 1000 --regid 2000 --clear-groups cat "$1/starts" 2>&1 | grep 'Permission denied'`, db)
		wantOutput(t, worker, "stat -c %u:%a "+path.Dir(db), "0:700")
	})
	t.Run("a claim that cannot be served is told why", func(t *testing.T) {
		sh(t, master, applyText, sharedClaim)
		holds(t, master, "kubectl describe pvc shared | grep 'ProvisioningFailed.*cannot be ReadWriteMany'")
	})
	t.Run("another default class takes over", func(t *testing.T) {
		sh(t, master, applyText, otherDefaultClass)
		holds(t, master, "kubectl describe storageclass sealer-local | grep 'IsDefaultClass: *No'")
		sh(t, master, "kubectl delete storageclass other")
		holds(t, master, isDefault)
	})
	t.Run("a deleted claim's directory goes, and nothing that is linked or mounted in it", func(t *testing.T) {
		cache := start(t, "cache", "")
		// The kubelet could not unmount a volume that has a mount in it.
		sh(t, master, "kubectl delete --cascade=foreground statefulset/cache")
		sh(t, worker, `ln -s "$2" "$1/link"; mkdir "$1/mount"; mount --bind "$2" "$1/mount"`, cache, db)
		sh(t, master, "kubectl delete pvc/data-cache-0")
		holds(t, master, "kubectl get events | grep 'VolumeFailedDelete.*is unmounted'")
		sh(t, worker, `umount "$1/mount"`, cache)
		holds(t, master, `test "$(kubectl get pv -o name | wc -l)" = 1`)
		sh(t, worker, `test ! -e "$1"; test -s "$2/starts"`, path.Dir(cache), db)
	})
	stage(t, "data outlives its pod, and a reboot", func(t *testing.T) {
		sh(t, master, "kubectl delete pod db-0")
		awaitStart(t)
		powerCycle(t, worker)
		awaitStart(t)
	})
	for _, h := range s.hosts() {
		sh(t, h, "systemctl enable --now sealer-agent")
	}
	if thorough {
		s.changeVolumes(t, db, start, awaitStart)
	}

	named := "default/data-db-0 on " + worker.IP.String() + " in " + db
	t.Run("--prune names the volume", func(t *testing.T) {
		s.awaitReady(t)
		s.declare(t, localVolumes, "nodes: {ipList: []}")
		s.expect(t, 2, []string{"apply", "--prune"}, "strand the local volumes ", named)
	})
	stage(t, "delete names the volume with the API down, and keeps its data", func(t *testing.T) {
		s.declare(t, localVolumes)
		sh(t, master, "systemctl stop sealer-agent kubelet; pkill -KILL -x kube-apiserver")
		s.expect(t, 0, []string{"delete", "--yes"}, "volume: "+named+": its data stays there")
		sh(t, worker, `test "$(wc -l <"$1/starts")" -ge "$2"`, db, starts)
		wantOutput(t, master, "ls /var/lib | grep sealer || true", "")
		s.seed(t, "check")
	})
	if thorough {
		stage(t, "a later install leaves the data alone", func(t *testing.T) {
			before := sh(t, worker, `cat "$1/starts"`, db)
			s.seed(t, apply...)
			s.seed(t, "delete", "--yes")
			wantOutput(t, worker, "cat "+db+"/starts", before)
		})
	}
}

// changeVolumes takes a cluster whose worker has the volume db through what an operator may do to it.
func (s *site) changeVolumes(t *testing.T, db string, start func(t *testing.T, name, security string) string, awaitStart func(*testing.T)) {
	master, worker := s.masters[0], s.workers[0]
	const moved = "storage: {local: {enabled: true, path: /var/volumes}}"
	t.Run("a drain does not hang on the pod, and a new path is for new volumes", func(t *testing.T) {
		s.declare(t, moved, "network: {mtu: 1400}")
		s.expect(t, 0, apply, "drain", "the volumes in /var/lib/sealer-volumes stay there")
		awaitStart(t)
	})
	t.Run("a restore keeps the volumes that it forgets, and makes none that is gone", func(t *testing.T) {
		gone := start(t, "gone", "")
		wantIn(t, gone, "/var/volumes/pvc-")
		s.seed(t, "backup", "-o", "before.backup")
		sh(t, master, "kubectl delete statefulset/gone pvc/data-gone-0")
		holds(t, worker, `test ! -e "$1"`, path.Dir(gone))
		forgotten := start(t, "forgotten", "")
		s.seed(t, "restore", "-i", "before.backup", "--yes", "--timeout", "15m")
		holds(t, master, "kubectl describe pod gone-0 | grep 'FailedMount.*does not exist'")
		start(t, "after", "")
		sh(t, worker, `test ! -e "$1"; test -s "$2/starts"; test -s "$3/starts"`, path.Dir(gone), forgotten, db)
		s.expect(t, 2, []string{"delete"}, "default/data-forgotten-0 on ")
	})
	t.Run("turning it off needs --prune, and pods keep their volumes", func(t *testing.T) {
		s.declare(t, "network: {mtu: 1400}")
		s.expect(t, 2, apply, "uninstall storage.local")
		s.seed(t, prune...)
		wantOutput(t, master, "kubectl get storageclass,clusterrole -o name | grep 'sealer.local' || true", "")
		wantOutput(t, worker, "grep -c volumes /var/lib/sealer/node/services.json || true", "0")
		sh(t, master, "kubectl delete pod db-0")
		awaitStart(t)
	})
}

func (s *site) explainVolumes(t *testing.T) {
	const script = `journalctl -u sealer-node --no-pager | grep -i volume | tail -n 30 | cut -c1-400
[ ! -e /etc/kubernetes/admin.conf ] || kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 5s get sc,pv,pvc,pods,events`
	for _, h := range s.hosts() {
		log, err := h.Exec(context.Background(), nil, "sh", "-c", script)
		t.Logf("%s: %v\n%s", h.Name, err, log)
	}
}
