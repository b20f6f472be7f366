name: ci

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The tests are written against Debian's packages, and start a Docker engine and a cluster of their own.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init --volume /tmp
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0} # for the last release, which a test runs
      - run: git config --global --add safe.directory "$PWD"
      - uses: actions/setup-node@v5
        with: {node-version: 20, package-manager-cache: false}
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      - name: Install what the tests need, then make lint and make test
        run: .ci/run

  release:
    if: startsWith(github.ref, 'refs/tags/')
    needs: check
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0}
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod}
      - uses: goreleaser/goreleaser-action@v6
        with: {version: "~> v2", install-only: true}
      - run: make release
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
