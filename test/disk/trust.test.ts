import fc from 'fast-check';
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { resultIn } from '../../disk/decide/result';
import { eventOf, SCOPE_ID, scopeOf } from '../../disk/decide/scope';
import { API, event, FORK, pullRequest, push } from '../support/job-events';

const OWN = { shared: false, discards: false };
const scopeFor = ({ variables, payload }, plan = OWN) => scopeOf(eventOf(variables, payload), plan);

// These names are on users' disks.
test('each event has its scope, and starts from the default branch only if its author may push', () => {
  const head = (repo) => ({ pull_request: { head: { repo } } });
  const rows = [
    [push(), '101.default', undefined],
    [event('schedule', API, 'refs/heads/main'), '101.default', undefined],
    [push(API, 'try/this'), '101.branches', '101.default'],
    [
      push(API, 'v1', { GITHUB_REF_PROTECTED: 'true' }),
      '101.protected-5fc503521b5e95a4a424f019ed5fe10a',
      '101.default',
    ],
    [pullRequest(), '101.branches', '101.default'],
    [event('pull_request', API, 'refs/heads/main', head(API)), '101.branches', '101.default'],
    [event('merge_group', API, 'refs/heads/gh-readonly-queue/main/pr-7'), '101.queue', '101.default'],
    [pullRequest(API, FORK), '101.fork-901', undefined],
    [pullRequest(API, null), undefined, undefined],
    [event('pull_request_target', API, 'refs/heads/main', head(FORK)), undefined, undefined],
    [event('workflow_run', API, 'refs/heads/main'), undefined, undefined],
    [event('push', API, 'refs/tags/main'), undefined, undefined],
    [{ ...push(), payload: 'garbled' }, undefined, undefined],
    [push(API, 'main', { GITHUB_REPOSITORY_ID: '../102' }), undefined, undefined],
    [push(API, 'main', { GITHUB_SERVER_URL: 'https://git.example.com' }), '101-d1b1f2deb8bb13d3.default', undefined],
  ];
  for (const [job, id, base] of rows) {
    const scope = scopeFor(job);
    assert.deepEqual([scope.id, scope.base], [id, base], JSON.stringify(job));
  }
  assert.equal(scopeFor(push(), { ...OWN, shared: true }).id, 'pool.default');
});

test("on a pool that discards its disks a fork works in the default branch's scope, and nothing is kept", () => {
  const { id, isKept, isFork } = scopeFor(pullRequest(API, FORK), { ...OWN, discards: true });
  assert.deepEqual({ id, isKept, isFork }, { id: '101.default', isKept: false, isFork: true });
});

test("a review runs a fork's workflow too, and so may a pull request whose head is not known", () => {
  const review = event('pull_request_review', API, 'refs/pull/7/merge', { pull_request: { head: { repo: FORK } } });
  const jobs = [review, pullRequest(API, null), pullRequest(), push()];
  assert.deepEqual(
    jobs.map((job) => scopeFor(job).isFork),
    [true, true, false, false],
  );
});

const branch = fc.oneof(
  fc.constantFrom('main', 'Main', 'v1', 'default', 'a.default', '../main', ''),
  fc.string({ maxLength: 2 }),
);
const anyJob = fc.record({
  name: fc.constantFrom(
    ...'push push schedule workflow_dispatch pull_request pull_request merge_group pull_request_target pull_request_review workflow_run issue_comment release'.split(
      ' ',
    ),
    '',
  ),
  id: fc.constantFrom(1, 11),
  server: fc.constantFrom('https://github.com', 'https://github.com', 'https://git.example.com'),
  kind: fc.constantFrom('refs/heads/', 'refs/heads/', 'refs/tags/', 'refs/pull/'),
  branch,
  head: fc.constantFrom(1, 11, 2, '1', null),
  isGarbled: fc.constantFrom(false, false, false, true),
});

/** Who decides what a job runs, by GitHub's own rules. This shares nothing with the program. */
function authorOf({ name, id, kind, branch, head, isGarbled }) {
  const pushed = ['push', 'schedule', 'workflow_dispatch'].includes(name) && kind === 'refs/heads/';
  if (pushed && branch === 'main') return { rank: 3, who: 'default' };
  if (pushed && branch.startsWith('v')) return { rank: 2, who: branch };
  if (name === 'merge_group') return { rank: 2, who: 'queue' };
  if (pushed || (name === 'pull_request' && head === id && !isGarbled)) return { rank: 1, who: 'members' };
  return { rank: 0, who: name === 'pull_request' ? `fork ${head}` : 'anyone' };
}

test('no job reads a scope that a less trusted job, or another repository, can write', () => {
  let flows = 0;
  fc.assert(
    fc.property(
      fc.array(anyJob, { minLength: 30, maxLength: 30 }),
      fc.boolean(),
      fc.boolean(),
      (jobs, shared, discards) => {
        const scoped = jobs.map((job) => {
          const { name, id, server, kind, branch, head, isGarbled } = job;
          const variables = { GITHUB_SERVER_URL: server, GITHUB_REF_PROTECTED: String(/^(main$|v)/.test(branch)) };
          const given = event(
            name,
            { ...API, id },
            kind + branch,
            { pull_request: { head: { repo: { id: head } } } },
            variables,
          );
          const scope = scopeFor(isGarbled ? { ...given, payload: [] } : given, { shared, discards });
          if (scope.id !== undefined) assert.match(scope.id, SCOPE_ID);
          return { ...scope, ...authorOf(job), repository: `${server} ${id}` };
        });
        for (const writer of scoped.filter(({ isKept }) => isKept)) {
          for (const reader of scoped.filter((each) => each !== writer && [each.id, each.base].includes(writer.id))) {
            flows++;
            assert.ok(shared || writer.repository === reader.repository);
            assert.ok(writer.who !== 'anyone' && (writer.who === reader.who || (writer.rank === 3 && reader.rank > 0)));
          }
        }
      },
    ),
  );
  assert.ok(flows > 100, `only ${flows} pairs of jobs shared a scope`);
});

test("a job's result is passed, failed or unknown", () => {
  const line = (source: string, text: string) => `[2030-01-01 00:00:00Z INFO ${source}] ${text}\n`;
  const state = (result: string) => line('StepsRunner', `Current state: job state = '${result}'`);
  const background = (result: string) =>
    line('BackgroundStepCoordinator', `Background steps reported result '${result}' to caller.`);
  const logs = {
    passed: [state(''), state('') + background('Succeeded'), state('SucceededWithIssues').replace('\n', '\r\n')],
    failed: [
      state('') + state('Failed'),
      state('Canceled'),
      state('') + background('Canceled'),
      background('Failed') + state(''),
    ],
    unknown: [
      '',
      line('StepsRunner', "Job state is now ''"),
      state('Paused'),
      `  ${state('')}`,
      state('') + background('Lost'),
    ],
  };
  for (const [result, each] of Object.entries(logs))
    assert.deepEqual(
      each.map(resultIn),
      each.map(() => result),
    );
});
