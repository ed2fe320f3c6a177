package provider

import "github.com/spotchaos/spotchaos/internal/cluster/snapshot"

// InService reports whether a node is Ready, and nothing is emptying it.
func InService(node *snapshot.Node) bool { return node.IsReady() && !BeingEmptied(node) }
