package rule

import (
	"slices"
	"strings"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

type role string

const (
	// roleStateless keeps nothing that it cannot get again, as a cache does.
	roleStateless role = "stateless"
	// roleWorker is stateless, takes no requests, and has its unfinished work retried.
	roleWorker role = "worker"
	// roleReplica is a copy of a database that is scheduled apart from the primary and never promoted.
	roleReplica role = "replica"
	// roleRemoteWrite is a Prometheus that sends its samples elsewhere.
	roleRemoteWrite role = "remote-write"
	// rolePrimary takes the writes of a database.
	rolePrimary role = "primary"
	// roleLocalData keeps data on an emptyDir or on the container's own disk.
	roleLocalData role = "local-data"
)

var roles = []role{roleStateless, roleWorker, roleReplica, roleRemoteWrite, rolePrimary, roleLocalData}

// expendable reports whether the role vouches that no data goes with a pod.
func (r role) expendable() bool { return r != "" && r != rolePrimary && r != roleLocalData }

// runnerImages are those of CI runners, whose jobs are retried.
var runnerImages = []string{"actions-runner", "gitlab-runner", "buildkite/agent", "jenkins/inbound-agent"}

func roleOf(a *app) role {
	if stated := role(a.annotation(snapshot.RoleAnnotation)); slices.Contains(roles, stated) {
		return stated
	}
	isRunner := func(image string) bool { return strings.Contains(a.main().Image, image) }
	switch name := a.labels["app.kubernetes.io/name"]; {
	case a.operated() != nil && a.operated().Replica:
		return roleReplica
	case a.operated() != nil && a.operated().RemoteWrite:
		return roleRemoteWrite
	case strings.HasPrefix(name, "argocd-redis"), strings.HasPrefix(a.name, "argocd-redis"):
		return roleStateless // Argo CD fills its cache again from the cluster
	case slices.ContainsFunc(runnerImages, isRunner), a.placeholder():
		return roleWorker
	case a.labels[snapshot.RayNodeType] == "worker":
		return roleWorker // Ray runs the tasks of a lost worker again
	case a.hpa != nil && a.hpa.Kind != kindHPA && len(a.services) == 0 && a.server == nil:
		return roleWorker // KEDA scales it by a queue
	case a.server != nil && !a.server.holdsState():
		return roleStateless
	}
	return ""
}

func stateRole(r role) string { return "annotate it " + snapshot.RoleAnnotation + ": " + string(r) }
