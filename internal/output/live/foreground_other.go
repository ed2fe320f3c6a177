//go:build !unix

package live

import "os"

func inForeground(*os.File) bool { return true }
