{{/*
The names of the platforms in use, separated by spaces. It is empty if Helm can see nothing of the cluster.
Helm reads nodes only in a real install or upgrade. Argo CD still gives it the cluster's version and APIs.
*/}}
{{- define "spotchaos.detectPlatforms" -}}
{{- $found := list -}}
{{- $nodes := (lookup "v1" "Node" "" "").items | default list -}}
{{- $labels := dict -}}
{{- $autopilotNodes := false -}}
{{- range $nodes -}}
  {{- $labels = merge $labels (.metadata.labels | default dict) -}}
  {{- $autopilotNodes = or $autopilotNodes (hasPrefix "gk3-" .metadata.name) -}}
{{- end -}}
{{- range $name, $platform := .Files.Get "not-spot.yaml" | fromYaml -}}
  {{- range $platform.labels -}}
    {{- if hasKey $labels . }}{{ $found = append $found $name }}{{ end -}}
  {{- end -}}
  {{- range $platform.notSpot -}}
    {{- if hasKey $labels .key }}{{ $found = append $found $name }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- $version := .Capabilities.KubeVersion.Version -}}
{{- if contains "-gke" $version }}{{ $found = append $found "gke" }}{{ end -}}
{{- if contains "-eks" $version }}{{ $found = concat $found (list "eks" "eksctl" "karpenter") }}{{ end -}}
{{- if and $found (.Capabilities.APIVersions.Has "karpenter.sh/v1") }}{{ $found = append $found "karpenter" }}{{ end -}}
{{- /* These run on top of any cloud, and only the nodes would show them. */ -}}
{{- if and $found (not $nodes) }}{{ $found = concat $found (list "spot-ocean" "cast-ai") }}{{ end -}}
{{- $autopilotAPI := and (not $nodes) (.Capabilities.APIVersions.Has "auto.gke.io/v1") -}}
{{- if or $autopilotNodes $autopilotAPI }}{{ $found = list "gke-autopilot" }}{{ end -}}
{{- join " " $found -}}
{{- end }}

{{/*
The matchExpressions that keep a pod off spot nodes. Keys of other platforms do harm: Autopilot refuses a pod
with a key that it does not list, and Karpenter up to 1.8 starts no node for a pod that names the key of kops.
*/}}
{{- define "spotchaos.notSpot" -}}
{{- $known := .Files.Get "not-spot.yaml" | fromYaml -}}
{{- $names := .Values.platforms | default (include "spotchaos.detectPlatforms" . | splitList " " | compact) -}}
{{- if not $names -}}
  {{- $names = keys $known -}}
  {{- if .Capabilities.APIVersions.Has "karpenter.sh/v1" }}{{ $names = without $names "kops" }}{{ end -}}
{{- end -}}
{{- $expressions := list -}}
{{- range sortAlpha $names }}{{ $expressions = concat $expressions (get $known .).notSpot }}{{ end -}}
{{- range uniq $expressions }}
- {{ toJson . }}
{{- end -}}
{{- end }}
