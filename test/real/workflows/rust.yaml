on: push
jobs:
  test:
    runs-on: builder
    steps:
      - uses: actions/checkout@v7
      - uses: Swatinem/rust-cache@v2
      - run: cargo test --locked
