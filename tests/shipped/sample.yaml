apiVersion: shipped.example/v1beta1
kind: Lamp
metadata: {name: desk}
spec: {}
