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
    name: ${{ matrix.backend }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        backend: [embedded, kind]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./
        with:
          backend: ${{ matrix.backend }}
          subject: ${{ inputs.subject }}
          kubernetes: ${{ inputs.kubernetes }}
          args: -n 2 -m "slow or not slow"
          artifact: results-${{ matrix.backend }}

  example:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install what the example operator needs
        run: pipx install kopf
      - uses: ./
        with:
          command: pytest
          working-directory: examples/queue-operator
          artifact: results-example
