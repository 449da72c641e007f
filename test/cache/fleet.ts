import { App, Chart, Size } from 'cdk8s';
import {
  CacheFolder,
  CachePool,
  type CachePoolProps,
  DiskType,
  GitHub,
  type LegacyRunnerProps,
  RunnerSet,
  WarmfleetController,
} from '../../constructs';

/** A pool `builds` in a chart of its own. */
export function poolIn(namespace = 'ci', props: Partial<CachePoolProps> = {}) {
  const chart = new Chart(new App(), namespace, { namespace });
  const controller = WarmfleetController.existing();
  const pool = new CachePool(chart, 'builds', {
    controller,
    disk: DiskType.ebs(),
    size: Size.gibibytes(100),
    ...props,
  });
  return { chart, pool };
}

/** Adds a RunnerSet beside the pool, and returns its pod template. */
export function runnerOn(pool: CachePool, keep = [CacheFolder.NPM], props: Partial<LegacyRunnerProps> = {}) {
  const chart = Chart.of(pool);
  const github = GitHub.organization('example-org');
  const id = `runner-${chart.node.children.length}`;
  return new RunnerSet(chart, id, { github, cache: { pool, keep }, ...props }).apiObject.toJson().spec.template;
}

export function named(list, name: string) {
  return list.find((each) => each.name === name);
}

/** What the program in a pod is told. */
export const planIn = (pod) => JSON.parse(named(pod.initContainers, 'prepare-cache').args[0]);
