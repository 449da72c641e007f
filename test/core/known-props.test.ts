import { App, Chart } from 'cdk8s';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as warmfleet from '../../constructs';

for (const [Kind, props, remedy] of [
  [warmfleet.RunnerSet, { replicas: 3 }, /The props are .* scaling,/],
  [warmfleet.RunnerDeployment, { nodeSelectors: {} }, /Did you mean nodeSelector\?/],
  [warmfleet.RunnerScaleSet, { maxRunners: 3 }, /The props are .* scaling,/],
  [warmfleet.CachePool, { maxIdel: 3 }, /Did you mean maxIdle\?/],
  [warmfleet.ConcurrencyControl, { limit: 2 }, /The props are .* strategy,/],
  [warmfleet.ArgoCdApplication, { repoURL: 'x' }, /Did you mean repoUrl\?/],
  [warmfleet.WarmfleetController, { monitor: {} }, /The props are .* monitoring,/],
] as const) {
  const [prop] = Object.keys(props);
  test(`${Kind.name} refuses ${prop}, which only the compiler would otherwise notice`, () => {
    const create = () => new Kind(new Chart(new App(), 'ci', { namespace: 'ci' }), 'x', props);
    assert.throws(create, {
      message: new RegExp(`^ci/x: ${prop} is not a prop of ${Kind.name}, so it would do nothing`),
    });
    assert.throws(create, remedy);
  });
}
