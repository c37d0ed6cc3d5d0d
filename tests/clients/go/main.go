// On client-go: protobuf for ConfigMaps, and informers that ask for a streaming list.
package main

import (
	"context"
	"slices"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const finalizer = "clients.example/tidy"

func main() {
	config, err := rest.InClusterConfig()
	if err != nil {
		panic(err)
	}
	config.ContentType = runtime.ContentTypeProtobuf
	ctx, custom, builtin := context.Background(), dynamic.NewForConfigOrDie(config), typed.NewForConfigOrDie(config)
	notes := schema.GroupVersionResource{Group: "clients.example", Version: "v1", Resource: "notes"}

	reconcile := func(cached any) {
		note := cached.(*unstructured.Unstructured).DeepCopy()
		maps, held := builtin.ConfigMaps(note.GetNamespace()), note.GetFinalizers()
		switch position := slices.Index(held, finalizer); {
		case note.GetDeletionTimestamp() == nil && position < 0:
			note.SetFinalizers(append(held, finalizer))
		case note.GetDeletionTimestamp() == nil:
			maps.Create(ctx, &core.ConfigMap{ObjectMeta: meta.ObjectMeta{Name: note.GetName()}}, meta.CreateOptions{})
			return
		case position >= 0:
			maps.Delete(ctx, note.GetName(), meta.DeleteOptions{DryRun: []string{meta.DryRunAll}})
			maps.Delete(ctx, note.GetName(), meta.DeleteOptions{})
			note.SetFinalizers(slices.Delete(held, position, position+1))
		default:
			return
		}
		custom.Resource(notes).Namespace(note.GetNamespace()).Update(ctx, note, meta.UpdateOptions{})
	}

	informer := dynamicinformer.NewFilteredDynamicInformer(custom, notes, "", 0, nil, nil).Informer()
	informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    reconcile,
		UpdateFunc: func(_, changed any) { reconcile(changed) },
	})
	informer.RunWithContext(ctx)
}
