package rule

import (
	"fmt"

	"github.com/spotchaos/spotchaos/internal/analysis/patch"
)

// Fix is a sentence that names the field to change, and the patch that changes it, if there is one.
type Fix struct {
	Text  string
	Patch *patch.Patch
	// AddsReplica is set if the workload costs more afterwards.
	AddsReplica bool
	// StaysOffSpot is set if the advice is to keep the workload on on-demand nodes.
	StaysOffSpot bool
}

func Advise(format string, args ...any) Fix { return Fix{Text: fmt.Sprintf(format, args...)} }

func (f Fix) IsAutomatic() bool { return f.Patch != nil && f.Patch.Use == patch.Automatic }

func (f Fix) With(p *patch.Patch) Fix { f.Patch = p; return f }

// Automatic allows `spotchaos fix` to apply the patch, because that needs no decision by a person.
func (f Fix) Automatic() Fix { return f.With(f.Patch.For(patch.Automatic)) }

const (
	KindPDB        = "PodDisruptionBudget"
	KindHPA        = "HorizontalPodAutoscaler"
	KindQuota      = "ResourceQuota"
	KindService    = "Service"
	KindValidating = "ValidatingWebhookConfiguration"
	KindMutating   = "MutatingWebhookConfiguration"
)

func (s Subject) Target() patch.Target {
	return patch.Target{Kind: s.Ref.Kind, Namespace: s.Namespace, Name: s.Ref.Name}
}

// PatchSpecOf patches the spec of an object that is not a workload.
func PatchSpecOf(object Subject, fields ...patch.Fields) *patch.Patch {
	return patch.Of(object.Target(), patch.Under("spec", fields...))
}

// Pins reports whether `fix --move` applies the fix, which then keeps the pods on on-demand nodes.
func (f Fix) Pins() bool { return f.Patch != nil && f.Patch.Use == patch.Move }
