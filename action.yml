name: evalharness
description: Replay LLM agent suites from their recordings and gate on the baseline
inputs:
  command:
    description: run, compare or merge; empty only installs evalharness on PATH
    default: run
  paths:
    description: Suite files or folders, or for merge the shards' reports; separated by spaces, and globs are expanded
    default: suites
  args:
    description: More flags, separated by spaces, such as `--record --max-spend 1 -o report.html`
    default: ""
  baseline-ref:
    description: The branch whose baselines gate `run`. By default a pull request's base; empty uses the working tree's
    default: ${{ github.base_ref }}
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find Cargo.toml Cargo.lock src fixtures/starter -type f | sort | xargs cat | git hash-object --stdin)
        echo "digest=$digest" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/evalharness
        key: evalharness-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/evalharness"
    # Saved before the gate, which may fail the job.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/evalharness
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - shell: bash
      run: echo "$RUNNER_TEMP/evalharness/bin" >> "$GITHUB_PATH"
    - if: inputs.command != ''
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        PATHS: ${{ inputs.paths }}
        ARGS: ${{ inputs.args }}
        BRANCH: ${{ inputs.baseline-ref }}
      run: |
        baseline=()
        if [[ $COMMAND == run && -n $BRANCH ]]; then
          git fetch --no-tags origin "+refs/heads/$BRANCH:refs/remotes/origin/$BRANCH"
          baseline=(--baseline-ref "origin/$BRANCH")
        fi
        # shellcheck disable=SC2086  # both are lists of words
        evalharness "$COMMAND" $PATHS $ARGS "${baseline[@]}"
