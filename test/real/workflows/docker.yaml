# dockerd has no bridge here, so the builder shares its network.
on: push
jobs:
  test:
    runs-on: builder
    steps:
      - uses: actions/checkout@v7
      - uses: docker/setup-buildx-action@v4
        with: { driver-opts: network=host }
      - uses: docker/build-push-action@v7
        with:
          context: .
          tags: example/api:ci
          load: true
          cache-from: type=gha
          cache-to: type=gha,mode=max
  plain:
    runs-on: builder
    steps:
      - uses: actions/checkout@v7
      - uses: docker/setup-buildx-action@v4
        with: { driver: docker }
      - run: docker buildx build --network=none .
