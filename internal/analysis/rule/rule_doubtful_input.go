package rule

import "github.com/spotchaos/spotchaos/chaos/result"

// DoubtfulInput has no hook: its findings are the warnings of the manifest reader.
var DoubtfulInput = register(&Rule{
	Name: "doubtful-input", Severity: result.Warning, Topic: Context, rank: 660,
	Doc: "The manifests were read, but perhaps not as intended: " +
		"an object is defined twice, a field is unknown, or a file was skipped.",
})
