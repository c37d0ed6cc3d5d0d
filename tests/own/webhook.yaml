apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: serving, namespace: queues}
spec: {secretName: serving, dnsNames: [queues.queues.svc]}
---
{apiVersion: v1, kind: Service, metadata: {name: queues, namespace: queues}, spec: {selector: {app: queues}, ports: [{port: 443, targetPort: 9443}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: queues, annotations: {cert-manager.io/inject-ca-from: queues/serving}}
webhooks:
  - name: deletions.batch.example.com
    clientConfig: {service: {name: queues, namespace: queues}}
    rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: [namespaces, priorityclasses], operations: [DELETE]}]
    admissionReviewVersions: [v1]
    sideEffects: None
