name: spotchaos check
description: Checks that the Kubernetes workloads of a repository are ready for spot nodes.
inputs:
  path:
    description: The folder, kustomization, chart or file to check.
    default: .
  fail-on:
    description: The least that fails the check, one of error, warning and unknown.
    default: error
  baseline:
    description: The file from an earlier `spotchaos check -o json`. Only what is new then fails.
    default: ""
  waivers:
    description: A file of findings to accept.
    default: ""
  chart-dir:
    description: The folder with the charts that Flux and Argo CD objects name.
    default: ""
  fetch-charts:
    description: Whether Helm may download the other charts.
    default: "false"
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false
    - shell: bash
      env:
        SPOTCHAOS_FILENAME: ${{ inputs.path }}
        SPOTCHAOS_FAIL_ON: ${{ inputs.fail-on }}
        SPOTCHAOS_BASELINE: ${{ inputs.baseline }}
        SPOTCHAOS_WAIVERS: ${{ inputs.waivers }}
        SPOTCHAOS_CHART_DIR: ${{ inputs.chart-dir }}
        SPOTCHAOS_FETCH_CHARTS: ${{ inputs.fetch-charts }}
      run: |
        go -C "$GITHUB_ACTION_PATH" build -o "$RUNNER_TEMP/spotchaos" ./cmd/spotchaos
        "$RUNNER_TEMP/spotchaos" check -o markdown | tee -a "$GITHUB_STEP_SUMMARY"
