# An operator's install manifests, with one of each thing that `lastrites check` has to get right.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lamps.shipped.example
  annotations: &inject {cert-manager.io/inject-ca-from: lamp-system/serving}
spec:
  group: shipped.example
  scope: Namespaced
  names: {kind: Lamp, plural: lamps}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {service: {name: lamp, namespace: lamp-system, path: /convert}}
  versions:
    - {name: v1, served: true, storage: true, schema: &schema {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
    - {name: v1beta1, served: true, storage: false, schema: *schema}
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ServiceAccount
    metadata: &named {name: lamp, namespace: lamp-system}
  - apiVersion: v1
    kind: Secret
    metadata: *named
    stringData: {password: a-shipped-password}
  - apiVersion: v1
    kind: ConfigMap
    metadata: *named
    data: {colour: amber}
  - apiVersion: monitoring.coreos.com/v1
    kind: ServiceMonitor
    metadata: *named
  - apiVersion: cert-manager.io/v1
    kind: Certificate
    metadata: {name: serving, namespace: lamp-system}
    spec: {secretName: serving, dnsNames: [lamp.lamp-system.svc]}
  - apiVersion: v1
    kind: Service
    metadata: *named
    spec: {selector: {app: lamp}, ports: [{port: 443, targetPort: hooks}]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: lamp}
    rules:
      - {apiGroups: [shipped.example], resources: [lamps], verbs: [get, list, watch, patch]}
      - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, patch]}
      - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [create, delete]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: lamp}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: lamp}
    subjects: [{kind: ServiceAccount, name: lamp, namespace: lamp-system}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: lamp
  annotations: {cert-manager.io/inject-ca-from: lamp-system/serving}
webhooks:
  - name: keep.shipped.example
    clientConfig: {service: {name: lamp, namespace: lamp-system, path: /deny}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [DELETE]}]
    objectSelector: {matchLabels: {precious: "true"}}
    sideEffects: None
    admissionReviewVersions: [v1]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.meters.shipped.example
  annotations: {cert-manager.io/inject-ca-from: lamp-system/serving}
spec:
  group: meters.shipped.example
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: lamp, namespace: lamp-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: lamp, namespace: lamp-system}
spec:
  selector: {matchLabels: {app: lamp}}
  template:
    metadata: {labels: {app: lamp}}
    spec:
      serviceAccountName: lamp
      containers:
        - name: manager
          image: never-pulled.invalid/lamp
          command: [/manager]
          args: [--colour-file=/etc/lamp/colour, --home=$(HOME_NAMESPACE), --leader-elect]
          env:
            - {name: HOME_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: lamp, key: password}}}
          ports: [{name: hooks, containerPort: 19443}]
          readinessProbe: {httpGet: {path: /ready, port: hooks, scheme: HTTPS}}
          volumeMounts:
            - {name: settings, mountPath: /etc/lamp}
            - {name: serving, mountPath: /tmp/lamp-certs}
      volumes:
        - {name: settings, configMap: {name: lamp}}
        - {name: serving, secret: {secretName: serving}}
