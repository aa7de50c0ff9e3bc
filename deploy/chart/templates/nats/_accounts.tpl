{{/* Who may do what on the bus. A user is the common name of a client certificate. */}}
{{- define "handover.nats.accounts" -}}
{{- $users := list (include "handover.nats.admin" . | fromYaml) -}}
{{- range $name, $service := include "handover.services" . | fromYaml -}}
  {{- $users = append $users (include "handover.nats.service" (list $name $service.nats) | fromYaml) -}}
{{- end -}}
{{- $accounts := dict "SYS" dict -}}
{{- if include "handover.nats.managed" . -}}
  {{- $_ := set $accounts "SYS" (dict "users" (list (include "handover.nats.system" . | fromYaml))) -}}
{{- end -}}
{{- range .Values.nats.userNamespaces -}}
  {{- $_ := set $accounts (print "namespace-" .) (include "handover.nats.namespace" . | fromYaml) -}}
{{- end -}}
{{- $exports := include "handover.nats.exports" . | fromYamlArray -}}
{{- $_ := set $accounts "HANDOVER" (dict "jetstream" "enabled" "users" $users "exports" $exports) -}}
system_account: SYS
accounts: {{ toPrettyJson $accounts | replace "\\u003e" ">" }}
{{- end -}}

{{/* Takes (list name needs). It may answer what it is asked, and make no stream unless its needs say so. */}}
{{- define "handover.nats.service" -}}
{{- $name := first . -}}
{{- $needs := last . -}}
user: CN={{ $name }}
permissions:
  allow_responses: {max: 1, expires: 1m}
  subscribe:
    - _INBOX_{{ $name }}.>
    - handover.ask.{{ $name }}.>
    {{- range $needs.subscribe }}
    - {{ . }}
    {{- end }}
  publish:
    - handover.claim.{{ $name }}.>
    - handover.dead.{{ $name }}
    - handover.ask.{{ $name }}.alive.*
    - $JS.API.STREAM.INFO.HANDOVER_CLAIMS
    - $JS.API.STREAM.MSG.GET.HANDOVER_CLAIMS
    {{- range $needs.publish }}
    - {{ . }}
    {{- end }}
    {{- range $needs.read }}
    - $JS.API.STREAM.INFO.{{ . }}
    - $JS.API.STREAM.MSG.GET.{{ . }}
    - $JS.API.CONSUMER.CREATE.{{ . }}.>
    - $JS.API.CONSUMER.MSG.NEXT.{{ . }}.*
    {{- end }}
    {{- with $needs.inbox }}
    - $JS.API.CONSUMER.CREATE.{{ . }}.{{ $name }}.>
    - $JS.API.CONSUMER.INFO.{{ . }}.{{ $name }}
    - $JS.API.CONSUMER.MSG.NEXT.{{ . }}.{{ $name }}
    - $JS.ACK.{{ . }}.{{ $name }}.>
    - $JS.ACK.*.*.{{ . }}.{{ $name }}.>
    {{- end }}
{{- end -}}

{{/* The JetStream driver, for the bus's own DataCluster. It moves streams between servers, and can read or delete none. */}}
{{- define "handover.nats.system" -}}
user: CN=system
permissions:
  subscribe: [_INBOX.>]
  publish:
    {{- range list "CONNZ" "HEALTHZ" "JSZ" "RAFTZ" "STATSZ" }}
    - $SYS.REQ.SERVER.*.{{ . }}
    {{- end }}
    - $JS.API.SERVER.EVACUATE
    - $JS.API.SERVER.REMOVE
    - $JS.API.META.LEADER.STEPDOWN
    - $JS.API.ACCOUNT.STREAM.MOVE.*.*
    - $JS.API.ACCOUNT.STREAM.CANCEL_MOVE.*.*
{{- end -}}

{{/* It requests anywhere, reads everything and tunes the streams, but publishes no service's subjects. */}}
{{- define "handover.nats.admin" -}}
user: CN=admin
permissions:
  subscribe:
    - _INBOX.>
    - handover.request.>
    - handover.progress.>
    - handover.availability.>
    - handover.allocation.>
    - handover.dead.>
    - handover.command.>
    - handover.result.>
    - handover.fact.>
    - handover.permit.>
    - handover.partitions.>
  publish:
    - handover.partitions.*.*.lookup
    - handover.request.>
    - handover.allocate.*
    - handover.ask.*.status
    - handover.ask.blacklist-syncer.check
    - $JS.API.INFO
    - $JS.API.STREAM.NAMES
    - $JS.API.STREAM.LIST
    - $JS.API.STREAM.INFO.*
    - $JS.API.STREAM.MSG.GET.*
    - $JS.API.STREAM.UPDATE.*
    - $JS.API.STREAM.PURGE.HANDOVER_DEAD
    - $JS.API.STREAM.MSG.DELETE.HANDOVER_DEAD
    - $JS.API.STREAM.PURGE.HANDOVER_PERMITS
    - $JS.API.STREAM.PURGE.HANDOVER_ALLOCATIONS
    - $JS.API.STREAM.DELETE.HANDOVER_ALLOCATIONS
    - $JS.API.CONSUMER.>
    - $JS.FC.>
{{- end -}}

{{/*
Takes a namespace. Its user has an account of its own because NATS checks no reply
subject: in Handover's account it could have the server write to any stream.
*/}}
{{- define "handover.nats.namespace" -}}
{{- $calls := list
  (printf "handover.allocate.%s" .)
  (printf "handover.partitions.%s.*.report" .)
  (printf "handover.partitions.%s.*.lookup" .)
  (printf "$JS.API.CONSUMER.CREATE.HANDOVER_ALLOCATIONS.*.handover.allocation.%s" .)
  "$JS.API.CONSUMER.MSG.NEXT.HANDOVER_ALLOCATIONS.*"
  (printf "$JS.API.CONSUMER.CREATE.HANDOVER_PROGRESS.*.handover.progress.%s.>" .)
  "$JS.API.CONSUMER.MSG.NEXT.HANDOVER_PROGRESS.*"
  (printf "$JS.API.CONSUMER.CREATE.HANDOVER_AVAILABILITY.*.handover.availability.%s" .)
  "$JS.API.CONSUMER.MSG.NEXT.HANDOVER_AVAILABILITY.*" -}}
{{- /* Each verb has a queue of its own, so with made-up ones a namespace could fill the stream. */ -}}
{{- range $verb := list "cancel" "complete" "evacuate" "replace" "restore" "scale" "swap" -}}
{{- $calls = append $calls (printf "handover.request.%s.%s" $ $verb) -}}
{{- end -}}
{{- $news := list
  (printf "handover.progress.%s.>" .)
  (printf "handover.availability.%s" .)
  (printf "handover.partitions.%s.*.orders.*" .)
  (printf "handover.partitions.%s.*.routing" .) -}}
users:
  - user: CN=namespace-{{ . }}
    # The imports are the limit. These make a refusal an error, where it would be silence.
    permissions:
      publish: {{ toJson $calls }}
      subscribe: {{ prepend $news "_INBOX.>" | toJson }}
imports:
  {{- range $news }}
  - stream: {account: HANDOVER, subject: {{ quote . }}}
  {{- end }}
  {{- /* With $JS.API.INFO imported, the server no longer answers that this account has no JetStream. */}}
  {{- range append $calls "$JS.API.INFO" }}
  - service: {account: HANDOVER, subject: {{ quote . }}}
  {{- end }}
{{- end -}}

{{- define "handover.nats.exports" -}}
- stream: handover.progress.>
- stream: handover.availability.>
- stream: handover.partitions.*.*.orders.*
- stream: handover.partitions.*.*.routing
- service: handover.partitions.*.*.report
- service: handover.partitions.*.*.lookup
- service: handover.request.>
- service: handover.allocate.*
- service: $JS.API.CONSUMER.CREATE.HANDOVER_ALLOCATIONS.>
- {service: $JS.API.CONSUMER.MSG.NEXT.HANDOVER_ALLOCATIONS.*, response_type: stream}
- service: $JS.API.INFO
- service: $JS.API.CONSUMER.CREATE.HANDOVER_PROGRESS.>
- {service: $JS.API.CONSUMER.MSG.NEXT.HANDOVER_PROGRESS.*, response_type: stream}
- service: $JS.API.CONSUMER.CREATE.HANDOVER_AVAILABILITY.>
- {service: $JS.API.CONSUMER.MSG.NEXT.HANDOVER_AVAILABILITY.*, response_type: stream}
{{- end -}}
