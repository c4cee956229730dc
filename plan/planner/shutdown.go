package planner

import (
	"encoding/json"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/plan/internal/values"
)

// defaultShutdown takes no longer than Debian's unattended-upgrades lets logind wait. Critical pods get the last ten seconds.
var defaultShutdown = plan.Fields{"shutdownGracePeriod": []byte(`"30s"`), "shutdownGracePeriodCriticalPods": []byte(`"10s"`)}

// shutdownGateOff finds, in flags or in JSON, the feature gates without which a kubelet exits on those settings.
var shutdownGateOff = regexp.MustCompile(`\b(GracefulNodeShutdown|AllBeta)(\s*=\s*|":\s*)(?i:false|f|0)\b`)

// kubeletFields gives the operator's fields and, unless those have a say in it, the settings of a graceful shutdown.
func kubeletFields(s plan.Spec, h plan.Host) plan.Fields {
	k := s.KubernetesOn(h)
	own := k.Kubeadm.Kubelet
	chosen := own["shutdownGracePeriod"] != nil || own["shutdownGracePeriodCriticalPods"] != nil ||
		own["shutdownGracePeriodByPodPriority"] != nil
	if !s.GracefulShutdown || chosen || s.Image.Before("1.21") ||
		shutdownGateOff.MatchString(k.Kubelet.Args["feature-gates"]+" "+string(own["featureGates"])) {
		return own
	}
	return values.Merged(defaultShutdown, own)
}

// addShutdownDelay has logind wait for as long as the kubelet's settings need.
func (s cluster) addShutdownDelay(b *builder, h plan.Host) {
	fields := kubeletFields(s.Spec, h)
	var period metav1.Duration
	var byPriority []struct{ ShutdownGracePeriodSeconds int64 }
	// Either may be unset, and the kubelet itself names one that is wrong.
	_ = json.Unmarshal(fields["shutdownGracePeriod"], &period)
	_ = json.Unmarshal(fields["shutdownGracePeriodByPodPriority"], &byPriority)
	seconds := int64(period.Seconds())
	for _, group := range byPriority {
		seconds += group.ShutdownGracePeriodSeconds
	}
	if seconds > 0 {
		b.addWith(plan.DelayShutdown, seconds)
	}
}
