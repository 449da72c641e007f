import { request } from 'node:http';
import { createInterface } from 'node:readline';
import type { ControlPlane } from '../support/control-plane';

/** The API server must store JSON for its history to be readable. */
export const READABLE_STORAGE = '--storage-media-type=application/json';

const KEY =
  /^\/registry\/(?:tekton\.dev\/|snapshot\.storage\.k8s\.io\/)?(volumesnapshots|persistentvolumes|persistentvolumeclaims|pods|volumeattachments|pipelineruns|taskruns)\/(.+)/;

/**
 * Calls `onWrite(plural, key, object)` for every write from now on, with no object for a deletion. It reads etcd
 * itself, which puts writes to all kinds in one order, and misses none while the API server is down.
 */
export async function followHistory(cluster: ControlPlane, onWrite) {
  const watch = { create_request: { key: btoa('/registry/'), range_end: btoa('/registry0') } };
  const stream = request(`${cluster.etcd}/v3/watch`, { method: 'POST' }).end(JSON.stringify(watch));
  let revision = 0;
  let lost;
  await new Promise((resolve, reject) => {
    stream.on('error', reject).on('response', (response) =>
      createInterface(response)
        .on('error', (error) => (lost = error.message))
        .on('line', (line) => {
          const { result } = JSON.parse(line);
          if (!result || result.canceled) return void (lost = line);
          resolve(undefined);
          for (const { type, kv } of result.events ?? []) {
            revision = Number(kv.mod_revision);
            const [, plural, key] = KEY.exec(atob(kv.key)) ?? [];
            if (plural)
              onWrite(
                plural,
                key,
                type === 'DELETE' ? undefined : JSON.parse(Buffer.from(kv.value, 'base64').toString()),
              );
          }
        }),
    );
  });
  return {
    /** Whether the write that gave an object this version has been passed on. */
    reached(resourceVersion: string) {
      if (lost) throw new Error(`etcd's history has a gap: ${lost}`);
      return revision >= Number(resourceVersion);
    },
    stop: () => stream.destroy(),
  };
}
