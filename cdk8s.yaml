language: typescript
app: npm run --silent bundle && npx tsx examples/warm-runners.ts
# cdk8s empties this folder first, and its default is dist/, where the package is built.
output: manifests
