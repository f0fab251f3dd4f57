{{/* The names of the servers that are enabled, as a JSON list. */}}
{{- define "karmada-sched.servers" -}}
{{- $enabled := list -}}
{{- range list "scheduler" "descheduler" "estimator" "webhook" "quota-controller" -}}
  {{- if (get $.Values .).enabled }}{{ $enabled = append $enabled . }}{{ end -}}
{{- end -}}
{{- toJson $enabled -}}
{{- end -}}

{{/* What every pod's spec has. */}}
{{- define "karmada-sched.pod" -}}
securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
{{ pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" | toYaml }}
{{- end -}}

{{/* What every container has. */}}
{{- define "karmada-sched.container" -}}
image: {{ .Values.image | default (print "karmada-sched:" .Chart.AppVersion) | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* What a Job's container has. */}}
{{- define "karmada-sched.jobContainer" -}}
{{ include "karmada-sched.container" . }}
command: [python, -m, karmada_sched.chart]
terminationMessagePolicy: FallbackToLogsOnError
resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 512Mi}}
{{- end -}}

{{/* The configuration and the files that it names, as a ConfigMap's data. */}}
{{- define "karmada-sched.configFile" -}}
{{- $config := .Values.config | default dict -}}
{{- if kindIs "map" $config -}}
  {{- $head := dict "apiVersion" "karmada-sched/v1" "kind" "SchedulerConfiguration" -}}
  {{- $config = mergeOverwrite $head $config | toYaml -}}
{{- end -}}
config.yaml: {{ toJson $config }}
{{- range $name, $text := .Values.configFiles }}
{{ $name }}: {{ toJson $text }}
{{- end }}
{{- end -}}

{{/* The plugin files, as a ConfigMap's data. */}}
{{- define "karmada-sched.pluginFiles" -}}
{{- range $name, $source := .Values.plugins }}
{{ $name }}.py: {{ toJson $source }}
{{- end }}
{{- end -}}

{{/* Plugins are loaded once, so their ConfigMap's name changes with them, and that rolls the pods. */}}
{{- define "karmada-sched.pluginsName" -}}
karmada-sched-plugins-{{ toJson .Values.plugins | sha256sum | trunc 10 }}
{{- end -}}
