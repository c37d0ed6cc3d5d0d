"""Gives each Note a ConfigMap, which the garbage collector removes."""

import os

import kopf
from kubernetes import client, config

config.load_kube_config(os.environ["NOTES_KUBECONFIG"])


@kopf.on.create("notes")
def publish(name, namespace, patch, **_):
    page = {"metadata": {"name": name}}
    kopf.adopt(page)
    client.CoreV1Api().create_namespaced_config_map(namespace, page)
    patch.status["phase"] = "Ready"
