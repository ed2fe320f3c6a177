package provider

import (
	"fmt"
	"regexp"
	"strings"
)

// Machine is what a providerID says about a node's VM. Its fields are empty where that is nothing.
type Machine struct {
	Zone, Instance string
	// Interrupt is the call that has the cloud take the machine back.
	Interrupt []string
}

// No part may begin with a dash, or a node could pass a flag to the cloud's CLI.
const part = `([\w(][\w.:()-]*)`

var presets = []struct {
	providerID *regexp.Regexp
	machine    func(p []string) Machine
}{
	{regexp.MustCompile(`^gce://` + part + `/` + part + `/` + part + `$`), func(p []string) Machine {
		return Machine{
			p[2], p[3], []string{
				"gcloud", "compute", "instances", "simulate-maintenance-event", p[3], "--zone=" + p[2], "--project=" + p[1],
			},
		}
	}},
	{regexp.MustCompile(`^aws:///(([a-z]{2,4}(?:-[a-z]+)+-\d+)[a-z0-9-]*)/(i-[0-9a-z]+)$`), func(p []string) Machine {
		return Machine{p[1], p[3], []string{"ec2-spot-interrupter", "--instance-ids", p[3], "--region", p[2]}}
	}},
	{regexp.MustCompile(azureGroup + `virtualMachineScaleSets/` + part + `/virtualMachines/` + part + `$`),
		func(p []string) Machine {
			return Machine{
				"", p[4], []string{
					"az", "vmss", "simulate-eviction", "--resource-group", p[2], "--name", p[3], "--instance-id", p[4],
					"--subscription", p[1],
				},
			}
		}},
	{regexp.MustCompile(azureGroup + `virtualMachines/` + part + `$`), func(p []string) Machine {
		return Machine{
			"", p[3], []string{
				"az", "vm", "simulate-eviction", "--resource-group", p[2], "--name", p[3], "--subscription", p[1],
			},
		}
	}},
}

const azureGroup = `(?i)^azure:///subscriptions/` + part + `/resourceGroups/` + part + `/providers/Microsoft\.Compute/`

// ReportsFailure reports whether the output of a command that exited with 0 says that no machine was interrupted.
// ec2-spot-interrupter only prints the failure of its experiment:
// https://github.com/aws/amazon-ec2-spot-interrupter/blob/main/pkg/itn/itn.go
func ReportsFailure(output string) bool { return strings.Contains(output, "❌ Error executing") }

// MachineOf reads a providerID of GCE, AWS or Azure.
func MachineOf(providerID string) (Machine, error) {
	for _, preset := range presets {
		if parts := preset.providerID.FindStringSubmatch(providerID); parts != nil {
			return preset.machine(parts), nil
		}
	}
	return Machine{}, fmt.Errorf(
		"no preset knows the providerID %q; the presets are for gce://, aws:// and azure:// machines", providerID)
}
