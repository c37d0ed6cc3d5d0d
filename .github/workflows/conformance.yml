name: conformance

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      subject:
        description: NAME=RELEASE, such as cluster-api=v1.8.4
      kubernetes:
        description: A version such as 1.33

permissions:
  contents: read

concurrency:
  group: conformance-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  suite:
    name: ${{ matrix.backend }} on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { backend: embedded, runner: ubuntu-24.04, workers: 2 }
          - { backend: embedded, runner: ubuntu-24.04-arm, workers: 2 }
          - { backend: embedded, runner: macos-15, workers: 2 }
          - { backend: kind, runner: ubuntu-24.04, workers: 0 } # each worker would boot two clusters
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./
        with:
          backend: ${{ matrix.backend }}
          subject: ${{ inputs.subject }}
          kubernetes: ${{ inputs.kubernetes }}
          args: -n ${{ matrix.workers }} -m "not extended"
          artifact: results-${{ matrix.backend }}-${{ matrix.runner }}

  newest:
    name: the three reports on Kubernetes 1.37
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./
        with:
          kubernetes: "1.37"
          args: -n 2 -m "report and not slow"
          artifact: results-newest

  example:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install what the example operator needs
        run: pipx install kopf && pipx inject kopf kubernetes
      - uses: ./
        with:
          command: pytest
          working-directory: examples/queue-operator
          artifact: results-example
