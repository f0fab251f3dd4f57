{{- $karmada := include "karmada-sched.karmada" . | fromYaml }}
{{- range $server := include "karmada-sched.servers" . | fromJsonArray }}
{{- $name := print "karmada-sched-" $server }}
{{- $values := get $.Values $server }}
{{- $base := ($.Files.Get (print $server "/deployment.yaml") | fromYaml).spec.template.spec }}
{{- $container := first $base.containers }}
{{- $hasPlugins := ne $server "quota-controller" }}
{{- $certSecret := eq $server "webhook" | ternary "karmada-sched-webhook-cert" ($values.certSecret | default "") }}
{{- range $values.args }}
  {{- if regexMatch "^--(kubeconfig|config|scheduler-name|leader-elect(-resource-name(space)?)?)(=|$)" (replace "_" "-" .) }}
    {{- fail (printf "%s.args has %s, which is for the chart to set. See config, scheduler.name and karmada in its values." $server .) }}
  {{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}
spec:
  replicas: {{ $values.replicas }}
  selector: {matchLabels: {app: {{ $name }}}}
  template:
    metadata:
      labels: {app: {{ $name }}}
      {{- with $.Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "karmada-sched.pod" $ | nindent 6 }}
      {{- pick $base "automountServiceAccountToken" "topologySpreadConstraints" | toYaml | nindent 6 }}
      containers:
        - name: {{ $server }}
          {{- include "karmada-sched.container" $ | nindent 10 }}
          {{- pick $container "env" "ports" "livenessProbe" "readinessProbe" | toYaml | nindent 10 }}
          resources: {{ $values.resources | default $container.resources | toJson }}
          args:
            {{- range $container.args }}
            - {{ hasPrefix "--cluster-name=" . | ternary "--all-members" . | quote }}
            {{- end }}
            {{- if has $server (list "scheduler" "descheduler" "quota-controller") }}
            - --leader-elect-resource-namespace={{ $karmada.leaseNamespace }}
            {{- end }}
            {{- with $values.name }}
            - --scheduler-name={{ . }}
            {{- end }}
            {{- if $hasPlugins }}
            - --config=/etc/karmada/settings/config.yaml
            {{- range $plugin, $_ := $.Values.plugins }}
            - --plugin-file=/etc/karmada/plugins/{{ $plugin }}.py
            {{- end }}
            {{- end }}
            {{- range $values.args }}
            - {{ toJson . }}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/karmada/config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if $hasPlugins }}
            - {name: settings, mountPath: /etc/karmada/settings, readOnly: true}
            - {name: plugins, mountPath: /etc/karmada/plugins, readOnly: true}
            {{- end }}
            {{- if $certSecret }}
            - {name: pki, mountPath: /etc/karmada/pki, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          secret:
            secretName: {{ $name }}-config
            # Naming the keys has the pod wait until the Job has written them.
            items: [{key: karmada.config, path: karmada.config}, {key: token, path: token}]
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 8Mi}}
        {{- if $hasPlugins }}
        - {name: settings, configMap: {name: karmada-sched-settings}}
        - {name: plugins, configMap: {name: {{ include "karmada-sched.pluginsName" $ }}}}
        {{- end }}
        {{- if $certSecret }}
        - {name: pki, secret: {secretName: {{ quote $certSecret }}}}
        {{- end }}
---
# The Job in access.yaml fills it.
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }}-config, namespace: {{ quote $.Release.Namespace }}}
{{- with $.Files.Get (print $server "/service.yaml") }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}
spec: {{ (fromYaml .).spec | toJson }}
{{- end }}
{{- end }}
