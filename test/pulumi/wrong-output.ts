// A program whose Output turns out to be no address.
import * as pulumi from '@pulumi/pulumi';
import { Chart } from 'cdk8s';
import { GitHub, RunnerSet } from '../../constructs';
import { fromOutput } from '../../constructs/pulumi';
import { childrenOf } from './mocks';

void childrenOf((app) => {
  const proxy = { url: fromOutput(pulumi.secret('hidden/path')) };
  new RunnerSet(new Chart(app, 'ci', { namespace: 'ci' }), 'a', { github: GitHub.organization('acme', { proxy }) });
});
