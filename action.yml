name: mcpeak
description: Check whether an MCP server can be trusted.
branding:
  icon: check-circle
  color: green

inputs:
  args:
    description: The command and its arguments, quoted as in a shell. Nothing in them is expanded.
    default: check
  working-directory:
    description: The folder to run in.
    default: .
  sandbox:
    description: Whether to set up the sandbox, on an Ubuntu runner.
    default: "true"

runs:
  using: composite
  steps:
    - name: Set up the sandbox
      if: inputs.sandbox == 'true' && runner.os == 'Linux'
      shell: bash
      run: |
        sudo apt-get update -q
        sudo apt-get install -qy bubblewrap strace
        # Ubuntu otherwise keeps user namespaces from ordinary users.
        sudo sysctl -ew kernel.apparmor_restrict_unprivileged_userns=0
    - name: Install mcpeak
      shell: bash
      # The oauth extra is left out, since it would move a server on mcp 1.x to 2.x.
      run: python3 -m pip install --quiet "${GITHUB_ACTION_PATH}[tokens,record,eval]"
    - name: Run mcpeak
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MCPEAK_ARGS: ${{ inputs.args }}
      run: |
        python3 -c 'import os, shlex; os.execvp("mcpeak", ["mcpeak", *shlex.split(os.environ["MCPEAK_ARGS"])])'
