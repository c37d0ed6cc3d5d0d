{apiVersion: depot.example/v1, kind: Locker, metadata: {name: one}, spec: {}}
