name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
  schedule:
    - cron: "17 4 * * 1" # there is no lock file, so a new release of a dependency can break an untouched main

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # A change gets what .ci/run does. Each week, and on request, the whole matrix runs.
        target: >-
          ${{ fromJSON((github.event_name == 'push' || github.event_name == 'pull_request')
          && '["test", "test-adapters", "test-constraints", "demo-airflow-3.0.6"]'
          || '["test", "demo", "test-airflow-3.0.6", "test-airflow-3.1.8", "test-airflow-3.2.1", "test-airflow-3.3.1",
          "test-airflow-3.4",
          "test-newest-python", "test-lowest-bounds", "test-cluster", "test-constraints", "test-install",
          "test-upgrade", "test-year-ahead"]') }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # test-upgrade installs the releases from the history
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.target == 'test-newest-python' && '3.14' || '3.11' }}
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: servers
          create-args: --channel conda-forge minio-server postgresql redis-server
          init-shell: none
      - run: echo "$MAMBA_ROOT_PREFIX/envs/servers/bin" >> "$GITHUB_PATH"
      - run: npm install --global azurite
      - run: make ${{ matrix.target }}
