package alicloud

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Statement is one Allow of a RAM policy. Of conditions, only StringEquals on a resource's tag is known.
type Statement struct {
	Action    []string
	Condition struct{ StringEquals map[string]string }
}

// PolicyIn reads the statements of the first JSON block of a page, as they would be written for another cluster than prod.
func PolicyIn(page, cluster string) ([]Statement, error) {
	_, block, _ := strings.Cut(page, "```json")
	var policy struct{ Statement []Statement }
	err := json.NewDecoder(strings.NewReader(strings.ReplaceAll(block, `"prod"`, `"`+cluster+`"`))).Decode(&policy)
	return policy.Statement, err
}

// roleMay reports whether RolePolicy allows a call.
func (s *Server) roleMay(request url.Values) bool {
	action := "ecs:" + request.Get("Action")
	if versionOf(request.Get("Action")) == vpcVersion {
		action = "vpc:" + request.Get("Action")
	}
	return slices.ContainsFunc(s.RolePolicy, func(allow Statement) bool {
		for key, value := range allow.Condition.StringEquals {
			tag, known := strings.CutPrefix(key, "acs:ResourceTag/")
			if !known || !s.namesOnlyTagged(request, tag, value) {
				return false
			}
		}
		return slices.Contains(allow.Action, action)
	})
}

// namesOnlyTagged is false of a request that names no resource, as RAM has it.
func (s *Server) namesOnlyTagged(request url.Values, key, value string) bool {
	ids := slices.Concat(request["InstanceId"], request["DiskId"], numbered(request, "InstanceId.%d"))
	lacksTag := func(r *Resource) bool {
		n := slices.Index(numbered(r.Request, "Tag.%d.Key"), key)
		return slices.Contains(ids, r.ID) && (n < 0 || r.Request.Get(fmt.Sprintf("Tag.%d.Value", n+1)) != value)
	}
	return len(ids) > 0 && !slices.ContainsFunc(s.resources, lacksTag)
}
