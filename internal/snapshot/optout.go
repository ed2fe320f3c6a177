package snapshot

import (
	"strings"

	"github.com/xrash/smetrics"
)

var separators = strings.NewReplacer("-", "", "_", "", ".", "")

// ResemblesOptOut reports whether a label or annotation key is OptOut, or was probably meant to be.
func ResemblesOptOut(key string) bool {
	// This runs for every annotation of every pod, and nearly all keys end here.
	if lower := strings.ToLower(key); !strings.Contains(lower, "spot") && !strings.Contains(lower, "chaos") {
		return false
	}
	const mostTypos = 2
	near := func(text, wanted string) bool { return smetrics.WagnerFischer(text, wanted, 1, 1, 1) <= mostTypos }
	plain := separators.Replace(strings.ToLower(key))
	prefix, name, _ := strings.Cut(plain, "/")
	if strings.HasPrefix(prefix, "spotchaos") && near(name, "optout") {
		return true
	}
	return near(plain, "spotchaosio/optout") || near(plain, "spotchaosoptout")
}
