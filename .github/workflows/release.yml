# Builds mcpgen for every platform, attaches archives to a release, and publishes to npm.
# docs/packaging.md lists the repository variables.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          # Linux builds are static, so they run on any distribution.
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-latest }
          - { target: x86_64-apple-darwin, runner: macos-latest }
          - { target: x86_64-pc-windows-msvc, runner: windows-latest, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      SUFFIX: ${{ matrix.suffix }}
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Install musl
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >> "$GITHUB_ENV"
      - name: Build
        run: |
          rustup toolchain install 1.100 --profile minimal --target "$TARGET"
          cargo +1.100 build --release --locked --bins --target "$TARGET"
          mkdir binaries
          for program in mcpgen mcpgen-runtime; do
            cp "target/$TARGET/release/$program$SUFFIX" "binaries/$program-$TARGET$SUFFIX"
          done
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: binaries/
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
      id-token: write
    env:
      MCPGEN: binaries/mcpgen-x86_64-unknown-linux-musl
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 26
          package-manager-cache: false
      - uses: actions/download-artifact@v8
        with:
          path: binaries
          merge-multiple: true
      - name: Check the tag
        run: |
          chmod +x binaries/*
          version=$("$MCPGEN" --version)
          if [ "$GITHUB_REF_NAME" != "v${version#mcpgen }" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but the build is $version."
            exit 1
          fi
      - name: Create the archives
        run: |
          mkdir archives staging
          for runtime in binaries/mcpgen-runtime-*; do
            file_target=${runtime#binaries/mcpgen-runtime-}
            target=${file_target%.exe}
            suffix=${file_target#"$target"}
            name=mcpgen-${GITHUB_REF_NAME#v}-$target
            mkdir -p "staging/$name/runtimes"
            cp LICENSE README.md "staging/$name"
            cp "binaries/mcpgen-$file_target" "staging/$name/mcpgen$suffix"
            cp binaries/mcpgen-runtime-* "staging/$name/runtimes"
            mv "staging/$name/runtimes/mcpgen-runtime-$file_target" "staging/$name/mcpgen-runtime$suffix"
            if [ -n "$suffix" ]; then
              (cd staging && zip --quiet --recurse-paths "../archives/$name.zip" "$name")
            else
              tar --create --gzip --file "archives/$name.tar.gz" --directory staging "$name"
            fi
          done
          # For `--runtime-dir`, with an mcpgen that cargo installed.
          (cd binaries && tar --create --gzip --file ../archives/mcpgen-runtimes.tar.gz mcpgen-runtime-*)
          (cd archives && sha256sum mcpgen-* > SHA256SUMS)
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" archives/* --generate-notes
      - name: Publish to npm
        if: vars.NPM_PACKAGE != ''
        env:
          PACKAGE: ${{ vars.NPM_PACKAGE }}
          REGISTRY: ${{ vars.NPM_REGISTRY }}
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          "$MCPGEN" package-self binaries --npm "$PACKAGE" --repository "git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          # A private registry takes a token, and the public one uses trusted publishing.
          if [ -n "$REGISTRY" ]; then
            address=${REGISTRY#*:}
            echo "${address%/}/:_authToken=\${NPM_TOKEN}" >> ~/.npmrc
            options=(--registry "$REGISTRY")
          else
            options=(--access public)
          fi
          if [[ $GITHUB_REF_NAME == *-* ]]; then options+=(--tag next); fi
          # The launcher is published last, so that its binary packages already exist.
          name=${PACKAGE#@}
          launcher=dist/${name/\//-}-${GITHUB_REF_NAME#v}.tgz
          for tarball in dist/*.tgz; do
            if [ "$tarball" != "$launcher" ]; then npm publish "./$tarball" "${options[@]}"; fi
          done
          npm publish "./$launcher" "${options[@]}"
