// Package report shows a result: as text, JSON, Markdown, JUnit, a web page or
// Prometheus metrics.
package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/spotchaos/spotchaos/chaos/result"
	"github.com/spotchaos/spotchaos/internal/output/render"
)

// PageName is the name of the HTML report in a run's folder.
const PageName = "report.html"

// Formats lists what Write accepts.
var Formats = []string{"text", "json", "markdown", "junit", "html", "prometheus"}

// Write prints a result in one of the Formats. Only text uses the style.
func Write(w io.Writer, format string, res *result.Result, style render.Style) error {
	switch format {
	case "text":
		return writeText(w, res, style)
	case "json":
		return render.WriteJSON(w, res)
	case "markdown":
		return runDocument(res).WriteMarkdown(w)
	case "junit":
		return WriteJUnit(w, runSuite(res))
	case "html":
		return runDocument(res).writePage(w, newTimeline(res))
	case "prometheus":
		return writeMetrics(w, res)
	}
	return fmt.Errorf("unknown format %q: use one of %s", format, strings.Join(Formats, ", "))
}
