{{- define "spotchaos.scenario" -}}
{{- $name := ternary .Values.method .Release.Name (empty .Values.scenario.steps) }}
{{- $steps := list (dict "take" (dict "method" .Values.method)) }}
{{- merge (deepCopy .Values.scenario) (dict "apiVersion" "spotchaos.io/v1" "kind" "Scenario" "name" $name "steps" $steps) | toYaml }}
{{- end }}

{{/*
What the scenario's steps do to pods, as YAML, with the keys of methods.yaml.
namespaces lists where, and is empty for everywhere.
*/}}
{{- define "spotchaos.needs" -}}
{{- $scenario := include "spotchaos.scenario" . | fromYaml }}
{{- $methods := .Files.Get "methods.yaml" | fromYaml }}
{{- $needs := dict }}
{{- $namespaces := list }}
{{- range $scenario.steps }}
  {{- if hasKey . "take" }}
    {{- $take := .take | default dict }}
    {{- $method := $take.method | default "drain" }}
    {{- if not (hasKey $methods $method) }}
      {{- fail (printf "method %q cannot be scheduled; use one of %s" $method (keys $methods | sortAlpha | join ", ")) }}
    {{- end }}
    {{- $writes := dig $method "default" dict $methods }}
    {{- range $option, $writesWithOption := get $methods $method }}
      {{- if get $take $option }}{{ $writes = $writesWithOption }}{{ end }}
    {{- end }}
    {{- $needs = merge $needs $writes }}
    {{- $scope := dig "targets" "namespaces" (dig "targets" "namespaces" list $scenario) $take }}
    {{- $namespaces = concat $namespaces ($scope | default (list "")) }}
  {{- end }}
{{- end }}
{{- set $needs "namespaces" (ternary list ($namespaces | uniq) (has "" $namespaces)) | toYaml }}
{{- end }}
