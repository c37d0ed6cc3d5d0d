//! On kube-rs.

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, WatchEvent};
use kube::{Client, ResourceExt};

const FINALIZER: &str = "clients.example/tidy";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::try_from(kube::Config::incluster()?)?;
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("clients.example", "v1", "Note"));
    let notes = Api::<DynamicObject>::all_with(client.clone(), &kind);
    let mut events = notes.watch(&Default::default(), "0").await?.boxed();
    while let Some(event) = events.try_next().await? {
        if let WatchEvent::Added(note) | WatchEvent::Modified(note) = event {
            if let Err(error) = reconcile(&client, &kind, note).await {
                println!("{error}");
            }
        }
    }
    Ok(())
}

async fn reconcile(client: &Client, kind: &ApiResource, mut note: DynamicObject) -> kube::Result<()> {
    let (name, namespace) = (note.name_any(), note.namespace().unwrap_or_default());
    let maps = Api::<ConfigMap>::namespaced(client.clone(), &namespace);
    let is_held = note.finalizers().iter().any(|each| each == FINALIZER);
    match (is_held, note.metadata.deletion_timestamp.is_some()) {
        (false, true) => return Ok(()),
        (false, false) => note.finalizers_mut().push(FINALIZER.into()),
        (true, false) => {
            let mut map = ConfigMap::default();
            map.metadata.name = Some(name);
            return maps.create(&Default::default(), &map).await.map(drop);
        }
        (true, true) => {
            maps.delete(&name, &Default::default()).await.ok();
            note.finalizers_mut().retain(|each| each != FINALIZER);
        }
    }
    let notes = Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, kind);
    notes.replace(&name, &Default::default(), &note).await.map(drop)
}
