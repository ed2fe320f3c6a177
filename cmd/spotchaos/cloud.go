package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/spotchaos/spotchaos/internal/cluster/provider"
	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
	"github.com/spotchaos/spotchaos/internal/errkind"
	"github.com/spotchaos/spotchaos/internal/lists"
	"github.com/spotchaos/spotchaos/internal/migrate/nodepool"
)

func nodePoolFlag() cli.Flag {
	return listFlag("node-pool", "Add a `POOL` of nodes that do not exist yet, such as "+nodepool.Example+",zones=3")
}

func providerFlag(usage string) cli.Flag {
	return withChoices(textFlag("provider", "", usage),
		lists.Map(provider.Clouds, func(c provider.Cloud) string { return c.Name })...)
}

// namedCloud is the zero Cloud if --provider was not given.
func namedCloud(c *cli.Context) (provider.Cloud, error) {
	cloud, known := provider.CloudNamed(strings.ToLower(c.String("provider")))
	if !known && given(c, "provider") {
		return cloud, errkind.BadInput("--provider: %q is not one of gke, eks, aks", c.String("provider"))
	}
	return cloud, nil
}

// assumedCloud is the one that --provider names, else that of the cluster's nodes, else the first. The cluster may
// be nil.
func assumedCloud(c *cli.Context, cluster *snapshot.Cluster) (provider.Cloud, error) {
	if given(c, "provider") {
		return namedCloud(c)
	}
	if cluster != nil {
		for _, node := range cluster.Nodes.Sorted() {
			if cloud, known := provider.CloudNamed(provider.Identify(node).Cloud); known {
				return cloud, nil
			}
		}
	}
	return provider.Clouds[0], nil
}
