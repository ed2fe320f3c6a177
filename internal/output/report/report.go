// Package report shows a result: as text, JSON, Markdown, JUnit, a web page or
// Prometheus metrics. It also holds the pieces that other commands print with.
//
// Every function takes text as the cluster gave it, and escapes it itself.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spotchaos/spotchaos/chaos/result"
)

// PageName is the name of the HTML report in a run's folder.
const PageName = "report.html"

// Formats lists what Write accepts.
var Formats = []string{"text", "json", "markdown", "junit", "html", "prometheus"}

// Write prints a result in one of the Formats. Only text uses the style.
func Write(w io.Writer, format string, res *result.Result, style Style) error {
	switch format {
	case "text":
		return writeText(w, res, style)
	case "json":
		return WriteJSON(w, res)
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

// WriteJSON prints a value as every "-o json" does.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// WriteLines prints lines that are already safe, in one write.
func WriteLines(w io.Writer, lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n")
	return err
}
