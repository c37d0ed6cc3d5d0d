name: lastrites
description: Run deletion and finalizer conformance scenarios against a Kubernetes controller

inputs:
  command:
    description: "`run`, `check`, `matrix` or `explore`; or `pytest` for scenarios in your own repository"
    default: run
  subject:
    description: The controllers to test, one NAME=WHAT a line, as for --subject
    default: ""
  backend:
    description: "`embedded` (the default), `kind` or `existing`"
    default: ""
  kubernetes:
    description: The control plane's version, or a folder with a checkout or binaries of Kubernetes
    default: ""
  # For `check` and `explore`: the options of the same names.
  config:
    description: The operator's options as TOML. By default lastrites.toml, if it is there
    default: ""
  manifests:
    description: Its install manifests, one path a line
    default: ""
  chart:
    description: Its Helm chart
    default: ""
  chart-version:
    description: The version of a chart in a repository
    default: ""
  values:
    description: Files of values for the chart, one a line
    default: ""
  set:
    description: Values for the chart, one K=V a line
    default: ""
  namespace:
    description: Where the operator is installed
    default: ""
  run:
    description: What runs instead of the image, one [DEPLOYMENT=]COMMAND a line
    default: ""
  image:
    description: Images to swap, one OLD=NEW a line. NEW may be an archive that the job has built
    default: ""
  sample:
    description: The files of its samples, one a line
    default: ""
  kind:
    description: The kinds to judge, one a line
    default: ""
  changed-sample:
    description: A second spec for the sample
    default: ""
  unready-sample:
    description: A sample that can never become ready
    default: ""
  upgrade-from:
    description: A TOML file that describes the release before
    default: ""
  keeps:
    description: Kinds that outlive the sample on purpose, one a line
    default: ""
  open-port:
    description: Ports on loopback that the operator may reach, one a line
    default: ""
  outside:
    description: Hosts that lead to a port on loopback, one HOST=PORT a line
    default: ""
  fake:
    description: Fakes to start and stop, one command a line
    default: ""
  inventory:
    description: A command that prints a line for each thing that exists outside
    default: ""
  args:
    description: More arguments. Quotes group words, as in a shell, and nothing is expanded
    default: ""
  working-directory:
    description: Where the command runs, and where relative paths start
    default: .
  artifact:
    description: The name under which the results are uploaded, unique in the workflow run. Empty uploads nothing
    default: lastrites

outputs:
  results:
    description: The folder that holds results.json, junit.xml, report.html and the evidence
    value: ${{ steps.install.outputs.results }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false

    - id: install
      name: Install lastrites
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        INPUTS: ${{ toJSON(inputs) }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/lastrites"
        "$RUNNER_TEMP/lastrites/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
        "$PYTHON" "$GITHUB_ACTION_PATH/.github/action/steps.py" plan >> "$GITHUB_OUTPUT"

    # Ubuntu 24.04 denies them to bubblewrap. A runner of your own is yours to set up.
    - name: Allow user namespaces
      if: runner.os == 'Linux' && runner.environment == 'github-hosted'
      shell: bash
      run: sudo -n sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0 || true # a container job cannot

    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/lastrites-cache
        key: lastrites-${{ runner.os }}-${{ runner.arch }}-${{ steps.install.outputs.key }}
        restore-keys: lastrites-${{ runner.os }}-${{ runner.arch }}-${{ steps.install.outputs.key }}-

    - name: Run the scenarios
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUTS: ${{ toJSON(inputs) }}
        RESULTS: ${{ steps.install.outputs.results }}
        LASTRITES_CACHE: ${{ runner.temp }}/lastrites-cache
      run: exec "$RUNNER_TEMP/lastrites/bin/python" "$GITHUB_ACTION_PATH/.github/action/steps.py" run

    - name: Write the summary
      if: always() && steps.install.outcome == 'success'
      shell: bash
      env:
        RESULTS: ${{ steps.install.outputs.results }}
      run: |
        if [ -f "$RESULTS/summary.md" ]; then cat "$RESULTS/summary.md" >> "$GITHUB_STEP_SUMMARY"; fi

    - if: always() && steps.install.outcome == 'success' && inputs.artifact != ''
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.install.outputs.results }}
        overwrite: true

    # A failing verdict is no reason to build everything again next time.
    - id: contents
      name: See what the cache has gained
      if: ${{ !cancelled() && steps.cache.outcome == 'success' }}
      shell: bash
      env:
        INPUTS: ${{ toJSON(inputs) }}
        LASTRITES_CACHE: ${{ runner.temp }}/lastrites-cache
        PRIMARY_KEY: ${{ steps.cache.outputs.cache-primary-key }}
        MATCHED_KEY: ${{ steps.cache.outputs.cache-matched-key }}
      run: |
        "$RUNNER_TEMP/lastrites/bin/python" "$GITHUB_ACTION_PATH/.github/action/steps.py" contents >> "$GITHUB_OUTPUT"

    - if: ${{ !cancelled() && steps.contents.outputs.key != '' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/lastrites-cache
        key: ${{ steps.contents.outputs.key }}
