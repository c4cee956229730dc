package plan

import "fmt"

// DriftAnnotation, with the value DriftIgnored, takes an object out of the search for drift.
const (
	DriftAnnotation = "sealer.aliyun.com/drift"
	DriftIgnored    = "ignore"
)

// Drift is how an addon's object, or a Node, differs from what the spec declares. It names fields, and holds no value.
type Drift struct {
	Object Object `json:"object"`
	// Addon declares the object. It is empty for a Node.
	Addon   string `json:"addon,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
	// Fields are the paths of those that were changed or removed; of a Node, its labels and taints.
	Fields []string `json:"fields,omitempty"`
	// Controller has set the fields, and keeps them.
	Controller string `json:"controller,omitempty"`
	// Kept says why else nothing mends it.
	Kept string `json:"kept,omitempty"`
	// Risk says why only apply mends it, and asks first.
	Risk string `json:"risk,omitempty"`
}

// IsChange reports whether apply mends it.
func (d Drift) IsChange() bool { return d.Controller == "" && d.Kept == "" }

func (d Drift) String() string {
	subject := "the " + d.Object.String()
	if d.Addon != "" {
		subject += " (" + d.Addon + ")"
	}
	switch {
	case d.Deleted:
		return subject + " was deleted"
	case d.Controller != "":
		return fmt.Sprintf("%s differs in %s, which is left to %q", subject, NameSome(d.Fields), d.Controller)
	case d.Kept != "":
		return subject + " differs in " + NameSome(d.Fields) + ", and stays so: " + d.Kept
	}
	return subject + " differs in " + NameSome(d.Fields)
}

// DriftReport is the leader's answer when the operator asks for drift, or has it mended.
type DriftReport struct {
	// Drift is what remains, beside what was Mended.
	Drift  []Drift `json:"drift,omitempty"`
	Mended []Drift `json:"mended,omitempty"`
	// Unchecked says what could not be compared, and Failures what could not be mended.
	Unchecked []string `json:"unchecked,omitempty"`
	Failures  []string `json:"failures,omitempty"`
	// Pending says what was not compared because the leader is still to apply it.
	Pending []string `json:"pending,omitempty"`
}
