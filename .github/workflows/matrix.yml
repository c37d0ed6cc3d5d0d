name: matrix

on:
  schedule:
    - cron: "23 3 * * 1,4" # GitHub drops a cache, and so the baseline, that is unused for a week
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: matrix

jobs:
  shard:
    runs-on: ubuntu-24.04
    timeout-minutes: 120 # with empty caches, a shard may build several releases of Kubernetes
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./
        with:
          command: matrix
          args: --shard ${{ matrix.shard }}/${{ strategy.job-total }}
          artifact: shard-${{ matrix.shard }}

  soak:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Allow bubblewrap its user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make soak

  report:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install --quiet .
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: shards
      - id: baseline
        uses: actions/cache/restore@v5
        with:
          path: results/results.json
          key: baseline-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: baseline-
      - name: Merge the shards, and compare them with the last run
        run: |
          if [ -d results ]; then mv results baseline && set -- --baseline baseline; fi
          lastrites report shards --results results "$@"
      - name: Write the summary
        if: ${{ !cancelled() && hashFiles('results/summary.md') != '' }}
        run: cat results/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: matrix
          path: results
          overwrite: true
      - if: ${{ !cancelled() && hashFiles('results/results.json') != '' }}
        uses: actions/cache/save@v5
        with:
          path: results/results.json
          key: ${{ steps.baseline.outputs.cache-primary-key }}
