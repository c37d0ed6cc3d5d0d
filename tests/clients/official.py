"""On the official Python client, which writes `bearer` in lower case."""

from contextlib import suppress

from kubernetes import client, config, watch

NOTES, FINALIZER = ("clients.example", "v1"), "clients.example/tidy"

config.load_incluster_config()
custom, core = client.CustomObjectsApi(), client.CoreV1Api()
while True:
    for event in watch.Watch().stream(custom.list_cluster_custom_object, *NOTES, "notes"):
        note, metadata = event["object"], event["object"]["metadata"]
        name, namespace, held = metadata["name"], metadata["namespace"], metadata.get("finalizers", [])
        with suppress(client.ApiException):
            if "deletionTimestamp" in metadata:
                with suppress(client.ApiException):
                    core.delete_namespaced_config_map(name, namespace)
                metadata["finalizers"] = [each for each in held if each != FINALIZER]
            elif FINALIZER in held:
                core.create_namespaced_config_map(namespace, {"metadata": {"name": name}})
            else:
                metadata["finalizers"] = [*held, FINALIZER]
            if metadata.get("finalizers", []) != held:
                custom.replace_namespaced_custom_object(*NOTES, namespace, "notes", name, note)
