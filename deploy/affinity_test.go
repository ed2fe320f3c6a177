//go:build integration

package deploy

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheAffinityNamesOnlyThePlatformsInUse(t *testing.T) {
	const addOns = " scheduling.cast.ai/spot spotinst.io/node-lifecycle"
	for flags, want := range map[string]string{
		"--set=platforms={karpenter}":                                "karpenter.sh/capacity-type",
		"--set=platforms={kops} --kube-version=v1.34.1-eks-1":        "node-role.kubernetes.io/spot-worker",
		"--kube-version=v1.34.1-gke.1 --api-versions=auto.gke.io/v1": "cloud.google.com/gke-spot",
		"--kube-version=v1.34.1-eks-1": "eks.amazonaws.com/capacityType " +
			"karpenter.sh/capacity-type node-lifecycle" + addOns,
		"--kube-version=v1.34.1-gke.1": "cloud.google.com/gke-preemptible cloud.google.com/gke-provisioning " +
			"cloud.google.com/gke-spot" + addOns,
	} {
		if got := affinityKeys(t, strings.Fields(flags)...); strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", flags, got, want)
		}
	}
	keys := affinityKeys(t, "--api-versions=karpenter.sh/v1")
	if slices.Contains(keys, "node-role.kubernetes.io/spot-worker") ||
		!slices.Contains(keys, "kubernetes.azure.com/priority") {
		t.Errorf("Karpenter on an unknown cloud should get every key but that of kops: %v", keys)
	}
}

func affinityKeys(t *testing.T, flags ...string) (keys []string) {
	manifest := tool(t, "", "helm", append([]string{"template", "chart", "-s", "templates/cleanup.yaml"}, flags...)...)
	for _, match := range regexp.MustCompile(`"key":"([^"]+)"`).FindAllStringSubmatch(manifest, -1) {
		keys = append(keys, match[1])
	}
	slices.Sort(keys)
	return keys
}
