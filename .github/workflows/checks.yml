name: checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90 # with empty caches, each builds Kubernetes
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: pyproject.toml
      - id: go
        uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false # it needs a go.mod, and ours are generated
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/lastrites
            ~/.cache/go-build
            ~/go/pkg/mod
          key: ${{ matrix.target }}-${{ steps.go.outputs.go-version }}-${{ hashFiles('subjects/**/*.py', '**/*.go', 'lastrites/environment/embedded/programs.py') }}
      - name: Install Chromium, and allow bubblewrap its user namespaces
        if: matrix.target == 'test'
        run: |
          command -v chromium || { sudo apt-get update -qq && sudo apt-get install -y -qq chromium-browser; }
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make "$TARGET"
        env:
          REQUIRE_CHROMIUM: "1"
          TARGET: ${{ matrix.target }}
