package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	v1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
)

// remoteCloud decides nothing: it forwards each call to the Python fake cloud.
type remoteCloud struct{ url, token string }

type question struct {
	Service *v1.Service          `json:"service,omitempty"`
	Nodes   []string             `json:"nodes"`
	Node    *v1.Node             `json:"node,omitempty"`
	Route   *cloudprovider.Route `json:"route,omitempty"`
}

type answer struct {
	Error    string                          `json:"error"`
	Exists   bool                            `json:"exists"`
	Status   *v1.LoadBalancerStatus          `json:"status"`
	Shutdown bool                            `json:"shutdown"`
	Metadata *cloudprovider.InstanceMetadata `json:"metadata"`
	Routes   []*cloudprovider.Route          `json:"routes"`
}

func aboutService(service *v1.Service, nodes []*v1.Node) question {
	asked := question{Service: service, Nodes: []string{}}
	for _, node := range nodes {
		asked.Nodes = append(asked.Nodes, node.Name)
	}
	return asked
}

func (c *remoteCloud) ask(ctx context.Context, call string, asked question) (answer, error) {
	var reply answer
	body, err := json.Marshal(asked)
	if err != nil {
		return reply, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+"/"+call, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return reply, fmt.Errorf("the fake cloud answered %s to %s", response.Status, call)
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return reply, err
	}
	if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}

func (c *remoteCloud) GetLoadBalancer(ctx context.Context, _ string, service *v1.Service) (*v1.LoadBalancerStatus, bool, error) {
	reply, err := c.ask(ctx, "GetLoadBalancer", aboutService(service, nil))
	return reply.Status, reply.Exists, err
}

func (c *remoteCloud) EnsureLoadBalancer(ctx context.Context, _ string, service *v1.Service, nodes []*v1.Node) (*v1.LoadBalancerStatus, error) {
	reply, err := c.ask(ctx, "EnsureLoadBalancer", aboutService(service, nodes))
	return reply.Status, err
}

func (c *remoteCloud) UpdateLoadBalancer(ctx context.Context, _ string, service *v1.Service, nodes []*v1.Node) error {
	_, err := c.ask(ctx, "UpdateLoadBalancer", aboutService(service, nodes))
	return err
}

func (c *remoteCloud) EnsureLoadBalancerDeleted(ctx context.Context, _ string, service *v1.Service) error {
	_, err := c.ask(ctx, "EnsureLoadBalancerDeleted", aboutService(service, nil))
	return err
}

func (c *remoteCloud) GetLoadBalancerName(_ context.Context, _ string, service *v1.Service) string {
	return cloudprovider.DefaultLoadBalancerName(service)
}

func (c *remoteCloud) InstanceExists(ctx context.Context, node *v1.Node) (bool, error) {
	reply, err := c.ask(ctx, "InstanceExists", question{Node: node})
	return reply.Exists, err
}

func (c *remoteCloud) InstanceShutdown(ctx context.Context, node *v1.Node) (bool, error) {
	reply, err := c.ask(ctx, "InstanceShutdown", question{Node: node})
	return reply.Shutdown, err
}

func (c *remoteCloud) InstanceMetadata(ctx context.Context, node *v1.Node) (*cloudprovider.InstanceMetadata, error) {
	reply, err := c.ask(ctx, "InstanceMetadata", question{Node: node})
	return reply.Metadata, err
}

func (c *remoteCloud) ListRoutes(ctx context.Context, _ string) ([]*cloudprovider.Route, error) {
	reply, err := c.ask(ctx, "ListRoutes", question{})
	return reply.Routes, err
}

func (c *remoteCloud) CreateRoute(ctx context.Context, _ string, _ string, route *cloudprovider.Route) error {
	_, err := c.ask(ctx, "CreateRoute", question{Route: route})
	return err
}

func (c *remoteCloud) DeleteRoute(ctx context.Context, _ string, route *cloudprovider.Route) error {
	_, err := c.ask(ctx, "DeleteRoute", question{Route: route})
	return err
}

func (c *remoteCloud) Initialize(cloudprovider.ControllerClientBuilder, <-chan struct{}) {}

func (c *remoteCloud) ProviderName() string                             { return providerName }
func (c *remoteCloud) HasClusterID() bool                               { return true }
func (c *remoteCloud) LoadBalancer() (cloudprovider.LoadBalancer, bool) { return c, true }
func (c *remoteCloud) Instances() (cloudprovider.Instances, bool)       { return nil, false }
func (c *remoteCloud) InstancesV2() (cloudprovider.InstancesV2, bool)   { return c, true }
func (c *remoteCloud) Zones() (cloudprovider.Zones, bool)               { return nil, false }
func (c *remoteCloud) Clusters() (cloudprovider.Clusters, bool)         { return nil, false }
func (c *remoteCloud) Routes() (cloudprovider.Routes, bool)             { return c, true }
