package progress

import (
	"fmt"
	"strings"

	"github.com/sealer-seed/sealer/plan"
)

// listedServices bounds the list of LoadBalancer Services. Those with a problem are among the warnings.
const listedServices = 20

// floatingParagraph says who holds the floating addresses, if there are any.
func floatingParagraph(status plan.FloatingStatus) []string {
	var lines []string
	if status.VIP.Address.IsValid() {
		lines = append(lines, "controlPlaneVIP: "+status.VIP.String())
	}
	listed := status.Services[:min(len(status.Services), listedServices)]
	for _, service := range listed {
		held := "no address"
		if len(service.Addresses) > 0 {
			held = plan.NameSome(service.Addresses)
		}
		lines = append(lines, "Service "+service.Name+": "+held)
	}
	if more := len(status.Services) + status.Unlisted - len(listed); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more Services", more))
	}
	if lines == nil {
		return nil
	}
	return []string{strings.Join(lines, "\n")}
}
