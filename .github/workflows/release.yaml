# Needs the repository variables REGISTRY and REGISTRY_USER, and the secret REGISTRY_PASSWORD.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  test:
    uses: ./.github/workflows/test.yaml
  release:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 180
    permissions:
      contents: write
    env:
      VERSION: ${{ github.ref_name }}
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod, cache: false}
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: release
          create-args: syft kubernetes-helm>=4,<5
      - name: Log in to the registry
        env:
          USERNAME: ${{ vars.REGISTRY_USER }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
      - name: Build and publish
        shell: bash -el {0}
        env:
          GH_TOKEN: ${{ github.token }}
        run: scripts/publish --push
