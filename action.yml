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
    description: More flags, such as `--record --max-spend 1 -o report.html`; split at spaces, and quotes are not read
    default: ""
  baseline-ref:
    description: The branch whose baselines gate `run`. By default a pull request's base; empty uses the working tree's
    default: ${{ github.base_ref }}
runs:
  using: composite
  steps:
    - id: release
      shell: bash
      # In a composite action these two are empty anywhere but in `env`.
      env:
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
        GH_TOKEN: ${{ github.token }}
      run: |
        tag=v$(sed -n 's/^version = "\(.*\)"/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
        system=$(echo "$RUNNER_OS-$RUNNER_ARCH" | tr '[:upper:]' '[:lower:]' | sed 's/x64/x86_64/; s/arm64/aarch64/')
        mkdir -p "$RUNNER_TEMP/evalharness/bin"
        cd "$RUNNER_TEMP/evalharness/bin"
        # Any other revision may differ from the release that has its version number.
        if [[ -n $REF && ($REF == "$tag" || $REF == "$(gh api "repos/$REPOSITORY/commits/$tag" --jq .sha)") ]] &&
          gh release download "$tag" --repo "$REPOSITORY" --pattern "evalharness-$system.tar.gz" --output - | tar -xzf - &&
          [[ $(./evalharness --version) == "evalharness ${tag#v}" ]]; then
          echo "found=true" >> "$GITHUB_OUTPUT"
        else
          echo "No released binary fits this revision and system, so evalharness is built from source."
        fi
    - id: source
      if: steps.release.outputs.found != 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find Cargo.toml Cargo.lock src fixtures/starter -type f | sort | xargs cat | git hash-object --stdin)
        # A binary that is built on a newer runner image may not start on an older one.
        echo "digest=${ImageOS:-}-$digest" >> "$GITHUB_OUTPUT"
    - id: cache
      if: steps.release.outputs.found != 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/evalharness
        key: evalharness-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - id: build
      if: steps.release.outputs.found != 'true' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      # In the workspace, the caller's toolchain file would choose the compiler.
      run: |
        cd "$GITHUB_ACTION_PATH"
        cargo install --locked --force --path . --root "$RUNNER_TEMP/evalharness"
    # Saved before the gate, which may fail the job.
    - if: steps.build.outcome == 'success'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/evalharness
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - shell: bash
      run: echo "$RUNNER_TEMP/evalharness/bin" >> "$GITHUB_PATH"
    - id: command
      if: inputs.command != ''
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        PATHS: ${{ inputs.paths }}
        ARGS: ${{ inputs.args }}
        BRANCH: ${{ inputs.baseline-ref }}
      run: |
        baseline=()
        if [[ $COMMAND == run && -n $BRANCH ]]; then
          base=refs/heads/$BRANCH
          # A pull request is checked out as a merge into its base. Since then the base may have accepted
          # recordings that this checkout lacks, so the merge's first parent is taken.
          if [[ $GITHUB_REF == refs/pull/*/merge && $BRANCH == "$GITHUB_BASE_REF" && $(git rev-parse HEAD) == "$GITHUB_SHA" ]]; then
            base=$(git cat-file commit HEAD | awk '$1 == "parent" && !seen++ { print $2 }')
          fi
          # Only that commit is read. A full clone stays full, for the steps that follow.
          depth=()
          if [[ $(git rev-parse --is-shallow-repository) == true ]]; then depth=(--depth=1); fi
          git fetch --no-tags "${depth[@]}" origin "+$base:refs/remotes/origin/$BRANCH"
          baseline=(--baseline-ref "origin/$BRANCH")
        fi
        # A Python agent can then `import evalharness` with no build of the wheel.
        if [[ $RUNNER_OS == Windows ]]; then separator=';'; else separator=':'; fi
        export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH$separator}$GITHUB_ACTION_PATH/helpers/python
        # shellcheck disable=SC2086  # both are lists of words
        evalharness "$COMMAND" $PATHS $ARGS "${baseline[@]}"
