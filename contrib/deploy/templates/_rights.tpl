{{/* The objects in a file of a Kustomize base, as a JSON list. Takes the root and the path. */}}
{{- define "karmada-sched.read" -}}
{{- $objects := list -}}
{{- range regexSplit "(?m)^---" ((first .).Files.Get (last .)) -1 -}}
  {{- with fromYaml . }}{{ $objects = append $objects . }}{{ end -}}
{{- end -}}
{{- toJson $objects -}}
{{- end -}}

{{/* The enabled servers' accounts and RBAC on Karmada's API server, as a JSON list. */}}
{{- define "karmada-sched.controlPlaneRights" -}}
{{- $leases := (include "karmada-sched.karmada" . | fromYaml).leaseNamespace -}}
{{- $deschedulerReadsTemplates := join " " .Values.descheduler.args | replace "_" "-" | regexMatch "--move-stuck-sets|Job\\.batch" -}}
{{- $objects := list -}}
{{- $hasServices := dict -}}
{{- range $server := include "karmada-sched.servers" . | fromJsonArray -}}
  {{- $values := get $.Values $server -}}
  {{- $base := eq $server "estimator" | ternary "all-members" "access" -}}
  {{- range include "karmada-sched.read" (list $ (printf "%s/%s/rbac.yaml" $server $base)) | fromJsonArray -}}
    {{- /* Under another name, the scheduler's Lease and ConfigMaps have that name in theirs. */ -}}
    {{- if and (eq .kind "Role") $values.name (ne $values.name "default-scheduler") -}}
      {{- range $rule := .rules -}}
        {{- $names := list -}}
        {{- range .resourceNames }}{{ $names = append $names (regexReplaceAll "^karmada-(scheduler|sched-memory)" . (print "${0}-" $values.name)) }}{{ end -}}
        {{- if $names }}{{ $_ := set $rule "resourceNames" $names }}{{ end -}}
      {{- end -}}
    {{- end -}}
    {{- if and $deschedulerReadsTemplates .subjects (eq .metadata.name "karmada-sched-templates") -}}
      {{- $account := dict "kind" "ServiceAccount" "name" "karmada-sched-descheduler" "namespace" "karmada-system" -}}
      {{- $_ := set . "subjects" (append .subjects $account) -}}
    {{- end -}}
    {{- /* Roles go with the Leases, but estimators' Services are still looked for in karmada-system. */ -}}
    {{- if and (has .kind (list "Role" "RoleBinding")) (ne $leases .metadata.namespace) -}}
      {{- $staying := deepCopy . -}}
      {{- $_ := set .metadata "namespace" $leases -}}
      {{- if .rules -}}
        {{- $forServices := list -}}
        {{- $others := list -}}
        {{- range .rules -}}
          {{- if has "services" .resources }}{{ $forServices = append $forServices . }}{{ else }}{{ $others = append $others . }}{{ end -}}
        {{- end -}}
        {{- $_ := set $staying "rules" $forServices -}}
        {{- $_ := set . "rules" $others -}}
        {{- $_ := set $hasServices .metadata.name (not (empty $forServices)) -}}
      {{- end -}}
      {{- if get $hasServices .metadata.name }}{{ $objects = append $objects $staying }}{{ end -}}
    {{- end -}}
    {{- $objects = append $objects . -}}
  {{- end -}}
  {{- with $values.rules -}}
    {{- $name := printf "karmada-sched-%s-extra" $server -}}
    {{- $head := dict "apiVersion" "rbac.authorization.k8s.io/v1" "metadata" (dict "name" $name) -}}
    {{- $role := dict "apiGroup" "rbac.authorization.k8s.io" "kind" "ClusterRole" "name" $name -}}
    {{- $account := dict "kind" "ServiceAccount" "name" (print "karmada-sched-" $server) "namespace" "karmada-system" -}}
    {{- $objects = append $objects (merge (dict "kind" "ClusterRole" "rules" .) $head) -}}
    {{- $objects = append $objects (merge (dict "kind" "ClusterRoleBinding" "roleRef" $role "subjects" (list $account)) $head) -}}
  {{- end -}}
{{- end -}}
{{- toJson $objects -}}
{{- end -}}

{{/* The RBAC for each member, as a JSON list. The proxy needs no account to exist there. */}}
{{- define "karmada-sched.memberRights" -}}
{{- $objects := list -}}
{{- $isNeeded := or .Values.scheduler.enabled .Values.descheduler.enabled .Values.estimator.enabled -}}
{{- if and $isNeeded .Values.members.grantAccess -}}
  {{- range include "karmada-sched.read" (list . "estimator/access/rbac.yaml") | fromJsonArray -}}
    {{- if and .rules (eq .metadata.name "karmada-sched-estimator") -}}
      {{- $_ := set . "rules" (concat .rules $.Values.members.rules) -}}
    {{- end -}}
    {{- if ne .kind "ServiceAccount" }}{{ $objects = append $objects . }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- toJson $objects -}}
{{- end -}}
