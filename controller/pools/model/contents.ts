import type { Report } from '../../../lib/api/job-report';

/**
 * What a disk or a snapshot would give a job: the bytes of each repository that has a default branch's scope on it, by
 * the repository's id. A Tekton workspace reports none, and neither does a pod of release 0.2.
 */
export type Contents = ReadonlyMap<number, number>;

export function contentsIn({ repositories = [] }: Report): Contents {
  return new Map(
    repositories.filter(({ hasDefault, bytes }) => hasDefault && bytes > 0).map(({ id, bytes }) => [id, bytes]),
  );
}

/** As an annotation, such as `101=52428800,102=4096`. */
export function formatContents(contents: Contents): string {
  return [...contents].map(([id, bytes]) => `${id}=${bytes}`).join();
}

export function parseContents(text = ''): Contents {
  return new Map([...text.matchAll(/(\d{1,15})=([1-9]\d{0,14})/g)].map(([, id, bytes]) => [Number(id), Number(bytes)]));
}
