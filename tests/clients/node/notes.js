// On Node's official client.
import * as k8s from "@kubernetes/client-node";

const FINALIZER = "clients.example/tidy";
const NOTES = { group: "clients.example", version: "v1", plural: "notes" };

const config = new k8s.KubeConfig();
config.loadFromCluster();
const core = config.makeApiClient(k8s.CoreV1Api);
const custom = config.makeApiClient(k8s.CustomObjectsApi);

async function reconcile(note) {
  const { name, namespace, deletionTimestamp, finalizers = [] } = note.metadata;
  const hold = (held) => {
    const body = { ...note, metadata: { ...note.metadata, finalizers: held } };
    return custom.replaceNamespacedCustomObject({ ...NOTES, namespace, name, body });
  };
  if (!finalizers.includes(FINALIZER)) return deletionTimestamp || hold([...finalizers, FINALIZER]);
  if (!deletionTimestamp) return core.createNamespacedConfigMap({ namespace, body: { metadata: { name } } });
  await core.deleteCollectionNamespacedConfigMap({ namespace, fieldSelector: `metadata.name=${name}` });
  return hold(finalizers.filter((each) => each !== FINALIZER));
}

const informer = k8s.makeInformer(config, "/apis/clients.example/v1/notes", () => custom.listClusterCustomObject(NOTES));
for (const event of ["add", "update"]) {
  informer.on(event, (note) => reconcile(note).catch((error) => console.log(error.code)));
}
await informer.start();
