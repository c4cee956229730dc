package agent

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/sealer-seed/sealer/agent/nodeservices"
	"github.com/sealer-seed/sealer/plan"
	"github.com/sealer-seed/sealer/transport/api"
)

const (
	floatingReportDeadline = 2 * time.Second
	endpointDeadline       = 3 * time.Second
)

// floatingReport asks the node services, on a host whose plan has floating addresses.
func floatingReport(p plan.Plan) plan.FloatingReport {
	if _, planned := p.Step(plan.FloatAddresses); !planned {
		return plan.FloatingReport{}
	}
	ctx, cancel := context.WithTimeout(context.Background(), floatingReportDeadline)
	defer cancel()
	return nodeservices.ReportFloating(ctx, plan.NodeServicesSocket)
}

// SurveyAddresses looks at addresses that the cluster is to have.
func SurveyAddresses(ctx context.Context, request api.AddressSurvey) (result api.AddressSurveyResult, err error) {
	result.OnLink, result.InUse, err = nodeservices.SurveyAddresses(ctx, request.Ranges, request.Probe)
	if err != nil || request.Endpoint == "" {
		return result, err
	}
	ctx, cancel := context.WithTimeout(ctx, endpointDeadline)
	defer cancel()
	name, _, _ := net.SplitHostPort(request.Endpoint)
	resolved, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name) // the connection fails in the same way
	for _, ip := range resolved {
		result.EndpointIPs = append(result.EndpointIPs, ip.Unmap())
	}
	conn, refusal := new(net.Dialer).DialContext(ctx, "tcp", request.Endpoint)
	if refusal == nil {
		return result, conn.Close()
	}
	result.EndpointError, result.EndpointRefused = refusal.Error(), errors.Is(refusal, syscall.ECONNREFUSED)
	return result, nil
}
