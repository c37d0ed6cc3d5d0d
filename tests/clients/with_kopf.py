"""On kopf, which reads the ServiceAccount's files itself."""

import kopf
from kubernetes import client, config

config.load_incluster_config()


@kopf.on.login()
def login(**options):
    return kopf.login_with_service_account(**options)


@kopf.on.create("notes.clients.example")
def make(name, namespace, **_):
    client.CoreV1Api().create_namespaced_config_map(namespace, {"metadata": {"name": name}})


@kopf.on.delete("notes.clients.example")
def tidy(name, namespace, **_):
    client.CoreV1Api().delete_collection_namespaced_config_map(
        namespace, field_selector=f"metadata.name={name}"
    )
