- id: diffmend
  name: diffmend scan
  description: Lists the known faults of diffusion training scripts
  entry: diffmend scan
  language: python
  types: [python]
  require_serial: true
  verbose: true # or a trainer that was not checked would show as passed, and no more
