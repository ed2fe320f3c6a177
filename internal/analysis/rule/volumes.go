package rule

import (
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/spotchaos/spotchaos/internal/cluster/snapshot"
)

func within(file, dir string) bool {
	rest, ok := strings.CutPrefix(path.Clean(file), path.Clean(dir))
	return ok && (rest == "" || rest[0] == '/')
}

// localDisk names where the store's data is, if that is lost with the node.
func (a *app) localDisk() (place string, local bool) {
	lasting := false
	for _, mount := range a.store.container.VolumeMounts {
		kind := a.localVolume(mount.Name)
		holdsData := slices.ContainsFunc(a.store.dirs, func(dir string) bool {
			return within(mount.MountPath, dir) || within(dir, mount.MountPath)
		})
		switch {
		case mount.ReadOnly:
		case kind == "" && holdsData:
			return "", false
		case kind == "":
			lasting = true
		case holdsData && place == "":
			place = "the " + kind + " " + mount.Name + " (" + mount.MountPath + ")"
		}
	}
	if place == "" && !lasting {
		place = ownDisk
	}
	return place, place != ""
}

const ownDisk = "the container's own disk"

// localVolume gives the kind of a volume that does not follow its pod, and nothing for any other.
func (a *app) localVolume(name string) string {
	if a.workload != nil &&
		slices.ContainsFunc(a.workload.ClaimTemplates, func(c *snapshot.PVC) bool { return c.Name == name }) {
		return ""
	}
	for _, volume := range a.spec.Volumes {
		switch {
		case volume.Name != name:
		case volume.EmptyDir != nil:
			return "emptyDir"
		case volume.HostPath != nil:
			return "hostPath"
		case volume.Ephemeral != nil:
			return "ephemeral volume"
		}
	}
	return ""
}

// unusedClaim names a claim of the pod that the store's container does not mount.
func (a *app) unusedClaim() string {
	var volumes []string
	for _, volume := range a.spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			volumes = append(volumes, volume.Name)
		}
	}
	if a.workload != nil {
		volumes = append(volumes, distinct(a.workload.ClaimTemplates, func(c *snapshot.PVC) string { return c.Name })...)
	}
	for _, name := range volumes {
		if !slices.ContainsFunc(a.store.container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == name }) {
			return name
		}
	}
	return ""
}

// localDataMount finds a volume that is lost with the node, mounted where programs usually keep data.
func (a *app) localDataMount() (kind, mountPath string) {
	for _, mount := range a.main().VolumeMounts {
		kind := a.localVolume(mount.Name)
		if !mount.ReadOnly && (kind == "emptyDir" || kind == "hostPath") && dataPath.MatchString(mount.MountPath) {
			return kind, mount.MountPath
		}
	}
	return "", ""
}

var dataPath = regexp.MustCompile(`/(data|db|database|storage|uploads)/?$`)
