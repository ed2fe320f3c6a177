// Package say formats times, counts and names the same way in every sentence and table.
package say

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Seconds prints a time as precisely as a reader cares for: 412ms, 4.2s, 5m55s.
func Seconds(seconds float64) string {
	switch d := time.Duration(seconds * float64(time.Second)).Round(time.Millisecond); {
	case d < time.Second:
		return d.String()
	case d < 100*time.Second:
		return strconv.FormatFloat(seconds, 'f', 1, 64) + "s"
	default:
		return d.Round(time.Second).String()
	}
}

// Count prints a number with its noun: "1 pod", "3 pods".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Some names the first few of a list, and counts the rest.
func Some(names []string, few int) string {
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

// Subject names an object as "shop/Deployment/web". Either part may be empty.
func Subject(namespace, name string) string {
	if namespace == "" || name == "" {
		return namespace + name
	}
	return namespace + "/" + name
}

// InBrackets is an aside to append to a sentence, or empty if the text is.
func InBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}
