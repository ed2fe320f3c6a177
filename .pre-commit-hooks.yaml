- id: spotchaos-check
  name: spotchaos check
  description: Checks that the Kubernetes workloads are ready for spot nodes.
  entry: spotchaos check
  args: [-f, .]
  language: golang
  files: \.(ya?ml|json|tpl)$
  # A workload's PDB or Service may be in a file that has not changed.
  pass_filenames: false
