package rule

import (
	"github.com/spotchaos/spotchaos/chaos/result"
)

// UnusedWaiver is exported because package check reads the waivers.
var UnusedWaiver = register(&Rule{
	Name: "unused-waiver", Severity: result.Info, Topic: Context, rank: 655,
	Doc: "A waiver in the file of `--waivers` matches no finding. The problem was fixed, or a name is misspelt. " +
		"If the waiver stays, it can hide a later problem.",
})
