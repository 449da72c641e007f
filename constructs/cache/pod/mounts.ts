import type { Container } from 'kubernetes-types/core/v1';
import { LIVE } from '../../../lib/api/disk';
import { parentsOf, variablesOf } from '../folders/layout';
import type { CachePlan, PodPart } from './plan';
import { DISK_VOLUME, literal, POD_VOLUME } from './volumes';

/** Each container gets its kept folders from the live area, and the variables that point its tools at them. */
export function mounts({ owner, folders }: CachePlan): PodPart {
  const change = (container: Container) => {
    const { name, env } = container;
    const seen = folders.seenBy(container);
    const outermost = seen
      .flatMap((mount) => parentsOf(mount).slice(0, 1))
      .filter((path) => folders.parents.includes(path));
    const variables = variablesOf(
      owner,
      folders.keep.filter((folder) => folder.container === name),
      env,
    );
    return {
      name,
      env: [...variables].map(([variable, value]) => ({ name: variable, value: literal(value) })),
      volumeMounts: [
        ...[...new Set(outermost)].map((path) => ({ name: POD_VOLUME, mountPath: path, subPath: path.slice(1) })),
        ...seen.map(({ folder, path }) => ({ name: DISK_VOLUME, mountPath: path, subPath: `${LIVE}/${folder}` })),
      ],
    };
  };
  return { changes: folders.containers.map(change) };
}
