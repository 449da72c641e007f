on: push
jobs:
  test:
    runs-on: builder
    container: node:24
    services:
      database: { image: 'postgres:17' }
    steps:
      - uses: actions/checkout@v7
      - uses: actions/cache@v5
        with: { path: ~/.npm, key: npm }
      - run: npm ci && npm test
  own-volume:
    runs-on: builder
    container:
      image: node:24
      options: --user 1001
      volumes: ['/cache/npm:/cache/npm']
      env: { npm_config_cache: /cache/npm }
    steps:
      - uses: actions/checkout@v7
        with: { fetch-depth: 0 }
      - run: npm ci && echo commits=$(git rev-list --count HEAD)
  host:
    runs-on: builder
    steps:
      - uses: actions/checkout@v7
      - run: npm ci && npm cache verify
