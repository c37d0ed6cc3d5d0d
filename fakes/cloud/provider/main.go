// Command provider is upstream's cloud-controller-manager with one cloud registered: the fake one.
package main

import (
	"io"
	"os"

	"k8s.io/apimachinery/pkg/util/wait"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/app"
	"k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/names"
	"k8s.io/cloud-provider/options"
	"k8s.io/component-base/cli"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"
)

const providerName = "lastrites"

func main() {
	cloud := &remoteCloud{url: os.Getenv("LASTRITES_CLOUD_URL"), token: os.Getenv("LASTRITES_CLOUD_TOKEN")}
	cloudprovider.RegisterCloudProvider(providerName, func(io.Reader) (cloudprovider.Interface, error) {
		return cloud, nil
	})

	defaults, err := options.NewCloudControllerManagerOptions()
	if err != nil {
		klog.Fatalf("no default options: %v", err)
	}
	os.Exit(cli.Run(app.NewCloudControllerManagerCommand(
		defaults,
		func(*config.CompletedConfig) cloudprovider.Interface { return cloud },
		app.DefaultInitFuncConstructors,
		names.CCMControllerAliases(),
		cliflag.NamedFlagSets{},
		wait.NeverStop,
	)))
}
