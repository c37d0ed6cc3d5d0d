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

// remoteCloud decides nothing: it forwards each load balancer call to the Python fake cloud.
type remoteCloud struct{ url, token string }

type question struct {
	Service *v1.Service `json:"service"`
	Nodes   []string    `json:"nodes"`
}

type answer struct {
	Error  string                 `json:"error"`
	Exists bool                   `json:"exists"`
	Status *v1.LoadBalancerStatus `json:"status"`
}

func (c *remoteCloud) ask(ctx context.Context, call string, service *v1.Service, nodes []*v1.Node) (answer, error) {
	var reply answer
	asked := question{Service: service, Nodes: []string{}}
	for _, node := range nodes {
		asked.Nodes = append(asked.Nodes, node.Name)
	}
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
	reply, err := c.ask(ctx, "GetLoadBalancer", service, nil)
	return reply.Status, reply.Exists, err
}

func (c *remoteCloud) EnsureLoadBalancer(ctx context.Context, _ string, service *v1.Service, nodes []*v1.Node) (*v1.LoadBalancerStatus, error) {
	reply, err := c.ask(ctx, "EnsureLoadBalancer", service, nodes)
	return reply.Status, err
}

func (c *remoteCloud) UpdateLoadBalancer(ctx context.Context, _ string, service *v1.Service, nodes []*v1.Node) error {
	_, err := c.ask(ctx, "UpdateLoadBalancer", service, nodes)
	return err
}

func (c *remoteCloud) EnsureLoadBalancerDeleted(ctx context.Context, _ string, service *v1.Service) error {
	_, err := c.ask(ctx, "EnsureLoadBalancerDeleted", service, nil)
	return err
}

func (c *remoteCloud) GetLoadBalancerName(_ context.Context, _ string, service *v1.Service) string {
	return cloudprovider.DefaultLoadBalancerName(service)
}

func (c *remoteCloud) Initialize(cloudprovider.ControllerClientBuilder, <-chan struct{}) {}

func (c *remoteCloud) ProviderName() string                             { return providerName }
func (c *remoteCloud) HasClusterID() bool                               { return true }
func (c *remoteCloud) LoadBalancer() (cloudprovider.LoadBalancer, bool) { return c, true }
func (c *remoteCloud) Instances() (cloudprovider.Instances, bool)       { return nil, false }
func (c *remoteCloud) InstancesV2() (cloudprovider.InstancesV2, bool)   { return nil, false }
func (c *remoteCloud) Zones() (cloudprovider.Zones, bool)               { return nil, false }
func (c *remoteCloud) Clusters() (cloudprovider.Clusters, bool)         { return nil, false }
func (c *remoteCloud) Routes() (cloudprovider.Routes, bool)             { return nil, false }
