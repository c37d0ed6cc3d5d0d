apiVersion: batch.example.com/v1
kind: Queue
metadata:
  name: nightly
spec:
  priority: 100
