import { App, Chart } from 'cdk8s';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as warmfleet from '../../constructs';

for (const [name, props, remedy] of [
  ['RunnerSet', { replicas: 3 }, /The props are .* scaling,/],
  ['RunnerDeployment', { nodeSelectors: {} }, /Did you mean nodeSelector\?/],
  ['RunnerScaleSet', { maxRunners: 3 }, /The props are .* scaling,/],
  ['CachePool', { maxIdel: 3 }, /Did you mean maxIdle\?/],
  ['ConcurrencyControl', { limit: 2 }, /The props are .* strategy,/],
  ['ArgoCdApplication', { repoURL: 'x' }, /Did you mean repoUrl\?/],
  ['WarmfleetController', { monitor: {} }, /The props are .* monitoring,/],
]) {
  const [prop] = Object.keys(props);
  test(`${String(name)} refuses ${prop}, which only the compiler would otherwise notice`, () => {
    const create = () => new warmfleet[name](new Chart(new App(), 'ci', { namespace: 'ci' }), 'x', props);
    assert.throws(create, {
      message: new RegExp(`^ci/x: ${prop} is not a prop of ${String(name)}, so it would do nothing`),
    });
    assert.throws(create, remedy);
  });
}
