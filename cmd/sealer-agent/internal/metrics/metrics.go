// Package metrics offers an agent's state to Prometheus. It is worked out for each scrape, so an idle host pays nothing.
package metrics

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sealer-seed/sealer/coordinator"
	"github.com/sealer-seed/sealer/packaging/release"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

// Reading is an agent's state at one moment.
type Reading struct {
	Cluster, Node string
	Role          plan.Role
	Report        plan.Report
	Repairs       uint64
	Certificates  []api.Certificate
	// Master is nil on a worker.
	Master *coordinator.Vitals
}

// Serve answers GET /metrics until ctx ends. A port that is taken costs only the metrics.
func Serve(ctx context.Context, address netip.AddrPort, read func() Reading, log *slog.Logger) {
	server := &http.Server{Addr: address.String(), Handler: handler(read), ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		log.Warn("metrics are not served", "error", err)
	}
}

func handler(read func() Reading) http.Handler {
	registry, routes := prometheus.NewRegistry(), http.NewServeMux()
	registry.MustRegister(collector(read))
	// Anyone may ask, so few may at once.
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	return routes
}

type collector func() Reading

// Describe promises nothing, since the metrics depend on the host's role.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (read collector) Collect(out chan<- prometheus.Metric) {
	r := read()
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("sealer_"+name, help, []string{"cluster"}, labels), kind, value, r.Cluster)
	}
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		emit(prometheus.GaugeValue, name, help, value, labels)
	}
	gauge("agent_info", "Always 1.", 1, prometheus.Labels{"node": r.Node, "role": string(r.Role), "version": release.Version()})
	gauge("host_converged", "1 if this host matches its plan.", oneIf(r.Report.Converged), nil)
	gauge("host_failing", "1 if a step fails on this host, or a disk is full.", oneIf(r.Report.Failure != nil || r.Report.FullDisk != ""), nil)
	gauge("host_paused", "1 if this host, or the cluster, is paused.", oneIf(r.Report.Paused), nil)
	emit(prometheus.CounterValue, "repairs_total", "Changes made to repair this host since its agent started.", float64(r.Repairs), nil)
	for _, c := range r.Certificates {
		gauge(
			"certificate_expiry_timestamp_seconds",
			"When a certificate ends.",
			float64(c.Expires.Unix()),
			prometheus.Labels{"certificate": c.Name},
		)
	}
	if r.Master == nil {
		return
	}
	gauge("quorum", "1 if this master knows a leader.", oneIf(r.Master.Quorum), nil)
	gauge("leader", "1 if this master leads.", oneIf(r.Master.Status != nil), nil)
	gauge("backup_interval_seconds", "The time between scheduled backups; 0 for none.", r.Master.BackupInterval.Seconds(), nil)
	gauge("backup_failing", "1 if this master's last scheduled backup failed.", oneIf(r.Report.Conditions[plan.ScheduledBackup] != ""), nil)
	if last := r.Master.LastBackup; !last.IsZero() {
		gauge("last_backup_timestamp_seconds", "When this master wrote its newest archive.", float64(last.Unix()), nil)
	}
	if r.Master.HasBucket {
		taken := float64(max(0, r.Master.LastOffSite.Unix()))
		gauge("last_offsite_backup_timestamp_seconds", "When the newest verified off-site archive was taken; 0 before the first.", taken, nil)
	}
	if r.Master.HasBucket && r.Master.Status != nil {
		gauge("offsite_backup_failing", "1 if the last upload, or the pruning after it, failed.", oneIf(r.Master.OffSiteFailing), nil)
	}
	if status := r.Master.Status; status != nil {
		ready := 0.0
		for _, h := range status.Hosts {
			ready += oneIf(h.Ready)
			if db, member := h.EtcdDatabase, (prometheus.Labels{"node": h.NodeName}); db.Quota > 0 {
				gauge("etcd_size_bytes", "The size of a member's database.", float64(db.Size), member)
				gauge("etcd_in_use_bytes", "The part of it that holds data.", float64(db.InUse), member)
				gauge("etcd_quota_bytes", "The size at which etcd refuses writes.", float64(db.Quota), member)
				gauge("etcd_alarms", "The alarms that a member has raised.", float64(len(db.Alarms)), member)
			}
		}
		gauge("cluster_ready", "1 if every host is ready, etcd takes writes and DNS answers.", oneIf(status.Ready), nil)
		gauge("hosts", "Hosts in the spec.", float64(len(status.Hosts)), nil)
		gauge("hosts_ready", "Hosts that are ready.", ready, nil)
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
