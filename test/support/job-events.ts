// What GitHub says of a job: the variables that the runner gives a hook, and the event's payload.

export const API = { id: 101, full_name: 'example-org/api', default_branch: 'main' };
export const WEB = { id: 102, full_name: 'example-org/web', default_branch: 'main' };
export const FORK = { id: 901, full_name: 'someone/api', default_branch: 'main' };

export type JobEvent = ReturnType<typeof event>;

/** Only the default branch is protected, unless `variables` says otherwise. */
export function event(name: string, repository, ref: string, payload = {}, variables = {}) {
  return {
    payload: { ...payload, repository },
    variables: {
      GITHUB_EVENT_NAME: name,
      GITHUB_REPOSITORY: repository.full_name,
      GITHUB_REPOSITORY_ID: String(repository.id),
      GITHUB_REF: ref,
      GITHUB_REF_PROTECTED: String(ref === `refs/heads/${repository.default_branch}`),
      GITHUB_SERVER_URL: 'https://github.com',
      ...variables,
    },
  };
}

export const push = (repository = API, branch = repository.default_branch, variables = {}) =>
  event('push', repository, `refs/heads/${branch}`, {}, variables);

export const pullRequest = (repository = API, from = repository) =>
  event('pull_request', repository, 'refs/pull/7/merge', { pull_request: { head: { repo: from } } });

/** A shell script that exports the variables, and writes the payload where they say. */
export function exportsOf({ variables, payload }: JobEvent, path = '"$RUNNER_TEMP/event.json"') {
  const quote = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;
  const exports = Object.entries(variables).map(([name, value]) => `export ${name}=${quote(value)}`);
  return [...exports, `export GITHUB_EVENT_PATH=${path}`, `echo ${quote(JSON.stringify(payload))} >${path}`].join('\n');
}
