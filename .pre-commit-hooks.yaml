- id: mcpeak-lint
  name: mcpeak lint
  description: Lint the descriptions and schemas of the servers in mcpeak.toml. Calls no tool.
  entry: mcpeak lint
  language: python
  pass_filenames: false
  always_run: true
- id: mcpeak-check
  name: mcpeak check
  description: Run every automatic check on the servers in mcpeak.toml.
  entry: mcpeak check
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-push]
