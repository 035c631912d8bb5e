name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The arm64 tests take their kernel from Debian, and the sandbox tests make namespaces.
    container: { image: "node:24-bookworm", options: --privileged --init }
    steps:
      - uses: actions/checkout@v5
      - run: .ci/run
        env:
          # A hosted runner's kernel may be older than Landlock ABI 5.
          SEALRUN_TEST_EXEMPT: landlock5 landlock8

  # Each platform that isolated-vm has a prebuild for, but Windows. Nothing here is published.
  prebuild-linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        # Debian 12 keeps the glibc that a prebuild needs at 2.34.
        system: [bookworm, alpine]
        node: [24, 26]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      # Not `container`, since actions do not run in Alpine on Arm.
      - name: Build and try the addon
        env:
          IMAGE: node:${{ matrix.node }}-${{ matrix.system }}
        run: |
          docker run --rm --volume "$PWD:/sealrun" --workdir /sealrun "$IMAGE" sh -ec '
            if [ -f /etc/alpine-release ]; then apk add g++ linux-headers make python3; fi
            npm ci --ignore-scripts
            npm run build
            npm run sealrun -- doctor'
      - uses: actions/upload-artifact@v4
        with:
          name: prebuild-linux-${{ runner.arch }}-${{ matrix.system }}-node${{ matrix.node }}
          path: prebuilds/*/*.node
          if-no-files-found: error

  prebuild-macos:
    strategy:
      fail-fast: false
      matrix:
        node: [24, 26]
    runs-on: macos-15
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
      - run: npm ci
      - run: npm run sealrun -- doctor
      - uses: actions/upload-artifact@v4
        with:
          name: prebuild-macos-${{ runner.arch }}-node${{ matrix.node }}
          path: prebuilds/*/*.node
          if-no-files-found: error
