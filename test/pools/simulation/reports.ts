import { formatReport } from '../../../lib/api/job-report';

const IDS = { api: 3, docs: 4, web: 5 };

/** The bytes of each repository on a disk, by its name. */
type Held = Partial<Record<keyof typeof IDS, number>>;

function messageFor(held: Held) {
  const repositories = Object.entries(held).map(([name, bytes]) => {
    return { id: IDS[name], name: `example-org/${name}`, bytes, lastUsed: 0, hasDefault: true };
  });
  const keptBytes = repositories.reduce((sum, { bytes }) => sum + bytes, 0);
  const disk = { usedBytes: keptBytes, freeBytes: 0, scopes: repositories.length, keptBytes };
  return formatReport({ disk, repositories });
}

/** Makes a pod's status say what it `finds` on its disk and `leaves` there. Its job is of the first that it leaves. */
export function withContents(status, result, finds: Held | undefined, leaves: Held | undefined) {
  if (!leaves) return status;
  const exit = (name: string, message: string) => ({ name, state: { terminated: { exitCode: 0, message } } });
  const prepare = exit('prepare-cache', messageFor(finds ?? {}));
  if (status.phase !== 'Succeeded') return { ...status, initContainerStatuses: [prepare] };
  const job = { result, repository: `example-org/${Object.keys(leaves)[0]}` };
  return {
    ...status,
    initContainerStatuses: [prepare, exit('serve-cache', messageFor(leaves))],
    containerStatuses: [exit('runner', formatReport({ job }))],
  };
}
