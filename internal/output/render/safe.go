package render

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// Safe makes text harmless on a terminal, and one line long. What could move
// the cursor or reorder the line is spelled out, as in \x1b.
func Safe(text string) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for _, r := range text {
		switch {
		case r == '\n' || r == '\t':
			safe.WriteByte(' ')
		case unicode.IsGraphic(r):
			safe.WriteRune(r)
		default:
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}

// SafeLines is Safe for text whose line breaks matter, such as YAML.
func SafeLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, Safe(strings.TrimRight(line, "\r\n")))
	}
	return lines
}

var (
	markdownInline = strings.NewReplacer(
		`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "<", `&lt;`, ">", `&gt;`,
		"&", `&amp;`, "|", `\|`, "#", `\#`, "~", `\~`, "$", `\$`, "://", `\://`, "www.", `www\.`,
	)
	markdownListMark = regexp.MustCompile(`^(?:(\d+)([.)](?: |$))|([-+=]))`)
	markdownMention  = regexp.MustCompile(`\B@`)
	backticks        = regexp.MustCompile("`{3,}")
)

// SafeMarkdown makes text stay text in Markdown, table cells included.
func SafeMarkdown(text string) string {
	text = markdownInline.Replace(strings.TrimSpace(Safe(text)))
	// No backslash keeps a pull request from paging "@team"; a zero-width space does.
	text = markdownMention.ReplaceAllString(text, "@&#8203;")
	return markdownListMark.ReplaceAllString(text, `$1\$2$3`)
}

// MarkdownCode returns the lines of a code block that its content cannot close.
func MarkdownCode(language, code string) []string {
	fence := "```"
	for _, run := range backticks.FindAllString(code, -1) {
		if len(run) >= len(fence) {
			fence = run + "`"
		}
	}
	return append(append([]string{fence + language}, SafeLines(code)...), fence)
}
