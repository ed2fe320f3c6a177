# Copy this to .github/workflows/spot.yaml.
name: spot
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: spotchaos/spotchaos@main
        with:
          path: k8s
          fail-on: warning
