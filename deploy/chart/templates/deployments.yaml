{{- $external := .Values.nats.external }}
{{- $tracing := default dict .Values.tracing }}
{{- $natsKeys := ternary (list "ca.crt" "tls.crt" "tls.key") $external.secretKeys (empty $external.url) }}
{{- $natsVariables := dict "ca.crt" "NATS_CA" "tls.crt" "NATS_CERT" "tls.key" "NATS_KEY" "user.creds" "NATS_CREDS" }}
{{- range $name, $service := include "handover.services" . | fromYaml }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "handover.metadata" (list $ $name) | nindent 2 }}
spec:
  {{- if not (and $.Values.keda.enabled $service.nats.inbox) }}
  replicas: {{ $service.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "handover.selector" $name | nindent 6 }}
  template:
    metadata: {{- include "handover.podMetadata" (list $name $service dict) | nindent 6 }}
    spec:
      serviceAccountName: handover-{{ $name }}
      {{- include "handover.pod" (list $ $name $service) | nindent 6 }}
      {{- include "handover.spread" (list $name $service "ScheduleAnyway") | nindent 6 }}
      containers:
        - name: {{ $name }}
          {{- include "handover.container" $ | nindent 10 }}
          {{- $args := list "run" $name "--listen=:8080" (print "--log-level=" $service.logLevel) }}
          args: {{- concat $args (default list $service.args) $service.extraArgs | toYaml | nindent 12 }}
          env:
            - name: NATS_URL
              value: {{ default (printf "tls://handover-nats.%s.svc:4222" $.Release.Namespace) $external.url | quote }}
            - {name: NATS_INBOX_PREFIX, value: _INBOX_{{ $name }}}
            {{- range $natsKeys }}
            - {name: {{ get $natsVariables . }}, value: /etc/handover/nats/{{ . }}}
            {{- end }}
            {{- if $tracing.endpoint }}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote $tracing.endpoint }}}
            - {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ default "http/protobuf" $tracing.protocol | quote }}}
            {{- with $tracing.headersSecret }}
            - name: OTEL_EXPORTER_OTLP_HEADERS
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: headers}}
            {{- end }}
            {{- end }}
            {{- with $service.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            {{- with $service.ports }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- if $service.ports }}
          # Callers need a moment to learn that the pod is leaving.
          lifecycle:
            preStop: {sleep: {seconds: 3}}
          {{- end }}
          readinessProbe:
            httpGet: {path: {{ default "/readyz" $service.readyPath | quote }}, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml $service.resources | nindent 12 }}
          {{- if or $natsKeys $service.secrets }}
          volumeMounts:
            {{- if $natsKeys }}
            - {name: nats, mountPath: /etc/handover/nats, readOnly: true}
            {{- end }}
            {{- range $volume, $_ := $service.secrets }}
            - {name: {{ $volume }}, mountPath: /etc/handover/{{ $volume }}, readOnly: true}
            {{- end }}
      volumes:
        {{- if $natsKeys }}
        - name: nats
          {{- include "handover.secretVolume" (list (print "handover-nats-" $name) $natsKeys) | nindent 10 }}
        {{- end }}
        {{- range $volume, $secret := $service.secrets }}
        - name: {{ $volume }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 0440}
        {{- end }}
          {{- end }}
---
{{ include "handover.budget" (list $ $name) }}
{{- end }}
