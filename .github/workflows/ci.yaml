name: ci

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        # The clusters run once, on the version that the controller's image has.
        include:
          - { node: 20, flags: --without=cluster --without=node }
          - { node: 22, flags: --without=cluster --without=node }
          - { node: 24, flags: '' }
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          path: warmfleet
          persist-credentials: false
      - name: Download other projects' CRDs
        run: |
          while read -r kind repository commit path; do
            curl --fail --silent --show-error --retry 3 --create-dirs --output "upstream/$kind.yaml" \
              "https://raw.githubusercontent.com/$repository/$commit/$path"
          done < warmfleet/.ci/upstream-crds.txt
      - name: Check out ARC's charts
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          repository: actions/actions-runner-controller
          ref: 2ee6b3b8e8d2781c2f2bd4f0033fbb436465c5c1
          sparse-checkout: charts
          path: arc
          persist-credentials: false
      - uses: actions/setup-node@820762786026740c76f36085b0efc47a31fe5020 # v7.0.0
        with:
          node-version: ${{ matrix.node }}
      - name: Install Kubernetes from conda-forge, with the runner's own conda
        run: |
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/tools" --override-channels --channel conda-forge \
            kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd actionlint kubernetes-helm
      - name: Run every check
        run: |
          sudo env "PATH=$RUNNER_TEMP/tools/bin:$PATH" "WARMFLEET_UPSTREAM_CRDS=$GITHUB_WORKSPACE/upstream" \
            "WARMFLEET_UPSTREAM_CHARTS=$GITHUB_WORKSPACE/arc/charts" warmfleet/.ci/run ${{ matrix.flags }}

  publish:
    if: github.ref_type == 'tag'
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      packages: write
      # For npm's trusted publishing. The package's settings on npmjs.com must name this repository and this file.
      id-token: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-node@820762786026740c76f36085b0efc47a31fe5020 # v7.0.0
        with:
          # Trusted publishing needs npm 11.5.1 or later, which Node has had since 24.5.
          node-version: ^24.5.0
          package-manager-cache: false
      - name: Refuse a tag that is not the package's version
        run: test "$GITHUB_REF_NAME" = "v$(node --print 'require("./package.json").version')"
      - name: Pack once, so that the package and the image hold the same controller
        run: |
          npm ci --ignore-scripts --no-audit --no-fund
          # npm refuses provenance from a repository that package.json does not name.
          npm pkg set repository.type=git "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          npm pack
          tar --extract --file warmfleet-*.tgz
      - uses: docker/setup-buildx-action@37fe631027851001ddb9b187196cc803df7f5f0e # v4.3.0
      - uses: docker/login-action@dbcb813823bdd20940b903addbd779551569679f # v4.6.0
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      # The image goes first: a tag can be pushed again after a failure, and a version on npm cannot.
      - name: Publish the image
        run: |
          docker buildx build --push --platform linux/amd64,linux/arm64 \
            --tag "ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --file package/controller/Dockerfile package
      - name: Publish the package
        run: npm publish ./warmfleet-*.tgz --tag "$NPM_TAG"
        env:
          NPM_TAG: ${{ contains(github.ref_name, '-') && 'next' || 'latest' }}
