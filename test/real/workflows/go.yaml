on: push
jobs:
  test:
    runs-on: builder
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with: { go-version-file: go.mod }
      - run: go build -v && go test ./...
  vet:
    runs-on: builder
    env: { NODE_OPTIONS: --max-old-space-size=4096 }
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with: { go-version-file: go.mod }
      - run: go vet ./...
