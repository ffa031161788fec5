name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, name: linux-x86_64 }
          - { os: ubuntu-24.04-arm, name: linux-aarch64 }
          - { os: macos-latest, name: macos-aarch64 }
          - { os: windows-latest, name: windows-x86_64 }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - name: Check the tag, by which the action finds a release
        if: github.ref_type == 'tag'
        run: |
          grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep --fixed-strings "\"version\": \"${GITHUB_REF_NAME#v}\"" helpers/typescript/package.json
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: "2_28"
      - name: Replay the shipped suites from the installed wheel
        run: |
          python -m pip install dist/*.whl
          python -c "import evalharness"
          evalharness run suites fixtures/format-1/suites
          evalharness init "$RUNNER_TEMP/starter"
          evalharness run "$RUNNER_TEMP/starter/suites"
      - name: Pack the binary from the wheel
        env:
          NAME: ${{ matrix.name }}
        run: |
          mkdir pack
          python -m zipfile --extract dist/*.whl wheel
          cp wheel/*.data/scripts/evalharness* LICENSE README.md pack/
          chmod +x pack/evalharness*
          tar -czf "dist/evalharness-$NAME.tar.gz" -C pack .
      - name: Pack the npm package
        if: matrix.name == 'linux-x86_64'
        run: |
          npm ci
          npm pack --pack-destination dist ./helpers/typescript
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.name }}
          path: dist
          if-no-files-found: error
  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --generate-notes
