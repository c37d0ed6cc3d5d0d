{apiVersion: clients.example/v1, kind: Note, metadata: {name: note}, spec: {text: hello}}
