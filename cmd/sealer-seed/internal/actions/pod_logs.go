package actions

import "github.com/sealer-seed/sealer/plan"

// LoggedPods are the static pods of a master whose logs can be asked for.
var LoggedPods = []string{plan.APIServerPod, plan.ControllerManagerPod, plan.SchedulerPod, plan.EtcdPod}

// podLogScript reads the kubelet's files, and so works while the API is down. It takes the pod, the number of lines, and whether to follow.
// Each run of a container has a file of its own. The loop ends with tail, which ends when nobody reads.
const podLogScript = `pod=$1 lines=$2
logs() { ls -tr /var/log/pods/kube-system_"$pod"-*/"$pod"/*.log 2>/dev/null; }
if [ "$3" != true ]; then logs | xargs -r tail -q -n "$lines" | tail -n "$lines"; exit; fi
until [ -n "$(logs)" ]; do [ $((waited += 1)) -lt 60 ] || exit 0; sleep 1; done
while :; do
  log=$(logs | tail -n 1)
  tail -n "$lines" -F "$log" 2>/dev/null &
  while newest=$(logs | tail -n 1); [ "${newest:-$log}" = "$log" ]; do sleep 1; kill -0 $! 2>/dev/null || exit 0; done
  sleep 1; kill $!; lines=+1
done`
