{{/*
The enabled services by name, as YAML. Each is its entry in the values on top of
`defaults`, with what services/<name>.yaml says that it needs:

  args, ports    of its container
  readyPath      of its readiness probe, if not /readyz
  webhook        the name and kind of its webhook configuration, and the values for it
  secrets        mounted at /etc/handover/<key>
  rules          RBAC in all namespaces. `handover doctor` checks those outside any `if`, which must be plain YAML
  rulesIn        RBAC by namespace
  limits         CEL expressions that its updates of a resource, or the given operations, must satisfy
  nats.publish   subjects, beside its own claims and dead letters
  nats.subscribe subjects, beside its own questions and replies
  nats.read      streams
  nats.inbox     the stream on which it has a durable consumer
*/}}
{{- define "handover.services" -}}
{{- $services := dict -}}
{{- range $name, $entry := .Values.services -}}
  {{- $service := mergeOverwrite (deepCopy $.Values.defaults) (deepCopy $entry) -}}
  {{- $file := $.Files.Get (printf "services/%s.yaml" $name) | required (printf "services.%s: there is no such service" $name) -}}
  {{- $needs := tpl $file $ | fromYaml -}}
  {{- with $needs.Error }}{{ fail (printf "services/%s.yaml: %s" $name .) }}{{ end -}}
  {{- if $service.enabled }}{{ $_ := set $services $name (merge $service $needs) }}{{ end -}}
{{- end -}}
{{- toYaml $services -}}
{{- end -}}

{{/* Is "true" if the node-converter is on, and else empty. */}}
{{- define "handover.converts" -}}
{{- if dig "node-converter" "enabled" false .Values.services }}true{{ end -}}
{{- end -}}
