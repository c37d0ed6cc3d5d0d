apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: bells.pods.example}
spec:
  group: pods.example
  scope: Namespaced
  names: {kind: Bell, plural: bells}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: bell, namespace: belfry}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bell}
rules: [{apiGroups: [pods.example, admissionregistration.k8s.io], resources: ["*"], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bell}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bell}
subjects: [{kind: ServiceAccount, name: bell, namespace: belfry}]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: serving, namespace: belfry}
spec: {secretName: serving, dnsNames: [bell.belfry.svc]}
---
{apiVersion: v1, kind: Service, metadata: {name: bell, namespace: belfry}, spec: {selector: {app: bell}, ports: [{port: 443, targetPort: hooks}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: other, namespace: belfry}, spec: {selector: {app: other}, ports: [{port: 443}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: bell, namespace: belfry}
spec:
  selector: {matchLabels: {app: bell}}
  template:
    metadata: {labels: {app: bell}}
    spec:
      serviceAccountName: bell
      initContainers:
        - {name: hang, image: &image "127.0.0.1:1/bell:v1", args: [hang], volumeMounts: [&shared {name: shared, mountPath: /shared}]}
      containers:
        - {name: metrics-proxy, image: *image, args: [echo], volumeMounts: [*shared]}
        - name: ringer
          image: *image
          env: [{name: PITCH, value: high}]
          ports: [{name: hooks, containerPort: 9443}]
          volumeMounts: [*shared, {name: serving, mountPath: /certs}, {name: key, mountPath: /key}]
      volumes:
        - {name: shared, emptyDir: {}}
        - {name: serving, secret: {secretName: serving}}
        - {name: key, secret: {secretName: key, optional: true}}
