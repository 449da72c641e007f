on: push
jobs:
  test:
    runs-on: builder
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with: { node-version: 24, cache: npm }
      - run: npm ci
      - uses: actions/cache@v5
        id: playwright
        with:
          path: ~/.cache/ms-playwright
          key: playwright-${{ runner.os }}-${{ hashFiles('package-lock.json') }}
      - run: npx playwright-core install --no-shell chromium
        if: steps.playwright.outputs.cache-hit != 'true'
      - run: npm run build && npm test
      - uses: actions/cache/save@v5
        with:
          path: dist
          key: site-${{ github.sha }}
  deploy:
    needs: test
    runs-on: builder
    steps:
      - uses: actions/cache/restore@v5
        with:
          path: dist
          key: site-${{ github.sha }}
          fail-on-cache-miss: true
      - run: test -s dist/main.js
