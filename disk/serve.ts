// The sidecar serve-cache. It alone has the whole disk while a job runs: it hands the job its scope, and keeps room free.
import { randomUUID } from 'node:crypto';
import { chmodSync, rmSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { setTimeout } from 'node:timers/promises';
import { LIVE, NOTES, type Plan } from '../lib/api/disk';
import { parseJson, type Report } from '../lib/api/job-report';
import { isMap } from '../lib/manifest/field';
import { appliedLine } from '../lib/api/purges';
import { daemonsIn } from './daemons';
import { evictionOrder, percentUsed } from './decide/evict';
import { isPurged } from './decide/purge';
import type { ScopeRecord } from './decide/records';
import { eventOf, isForkScope, type JobEvent, scopeOf, withholdsDocker } from './decide/scope';
import { lineOf, NO_DOCKER_LINE } from './decide/warmth';
import type { Disk } from './files/disk';
import { flush, flushInPauses } from './files/flush';
import { perform } from './files/folder';
import { readNote, writeNote } from './files/notes';
import { readAhead } from './files/tidy';
import { highWater, LiveScope } from './live-scope';
import { GRANT, type Grant, MOST_REQUEST_BYTES, SOCKET, TICKET } from './protocol';
import { applyOrders, type Orders } from './purging';
import { lateTidier } from './tidying';

const LONGEST_WAIT_FOR_ROOM = 60_000;

export interface Pod {
  /** The emptyDir that prepare-cache has left the ticket in. */
  readonly folder: string;
  /** When the snapshot was taken that the disk is a clone of. */
  readonly clonedFrom: number | undefined;
  /** They can change while the pod runs. */
  readonly orders: () => Orders;
  readonly report: (report: Report) => void;
  /** The pod is being stopped. */
  readonly signal: AbortSignal;
}

/** Leaves one copy of a new ticket for serve-cache, and one for the job-started hook. */
export function issueTicket(disk: Disk, podFolder: string): void {
  const ticket = randomUUID();
  for (const folder of [podFolder, disk.at(NOTES)]) writeNote(join(folder, TICKET), ticket);
}

/** Resolves when the job is over, or the pod is stopped. */
export async function serve(disk: Disk, plan: Plan, pod: Pod): Promise<void> {
  const ticket = readNote(join(pod.folder, TICKET));
  const jobFolder = join(pod.folder, 'job');
  const over = new AbortController();
  pod.signal.addEventListener('abort', () => over.abort());
  const isOver = () => over.signal.aborted;
  const tidied = lateTidier(disk);
  /** The scopes that the job is about to use. */
  let wanted: (string | undefined)[] = [];
  let entering: Promise<LiveScope> | undefined;
  let onlyForks = false;
  let left: ScopeRecord | undefined;
  let grant: Grant | undefined;
  let live: LiveScope | undefined;
  /** The last purge whose scopes have been dropped, and the last whose files have been deleted too. */
  let [applied, deleted] = [0, 0];

  function purge(): void {
    const last = applyOrders(disk, pod.orders());
    // A job that is on its way in may already have the files.
    if (last > applied && wanted.length === 0) disk.say(appliedLine((applied = last)));
  }

  function noteDeleted(): void {
    const isLiveScopePurged = live && isPurged(live.record, pod.orders().purges);
    if (disk.trash.isEmpty && !disk.trash.isStuck && !isLiveScopePurged) deleted = applied;
  }

  function tell(what: Grant): void {
    grant = what;
    writeNote(join(jobFolder, GRANT), JSON.stringify(what));
  }

  async function enter(event: JobEvent): Promise<LiveScope> {
    const scope = scopeOf(event, plan);
    wanted = [scope.id, scope.base];
    onlyForks = scope.isFork && !plan.discards;
    await Promise.all(wanted.map(tidied));
    const deadline = performance.now() + LONGEST_WAIT_FOR_ROOM;
    const isTight = () => percentUsed(disk.usage()) > highWater(plan) && !disk.trash.isEmpty;
    while (isTight() && performance.now() < deadline) await setTimeout(20);

    purge();
    live = new LiveScope(disk, plan, scope, event.repository, daemonsIn(jobFolder, disk.at(NOTES)));
    const bytesBefore = live.record.bytes;
    const visit = await live.enter();
    wanted = [];
    const { warm, why, repository, folders } = visit;
    const cloneAge = pod.clonedFrom === undefined ? undefined : Date.now() - pod.clonedFrom;
    const lines = [lineOf({ ...visit, cloneAge }), ...(withholdsDocker(scope, plan) ? [NO_DOCKER_LINE] : [])];
    tell({ warm, why, repository, scope: scope.level, bytesBefore, folders, isKept: scope.isKept, lines });
    for (const line of lines) disk.say(line);
    if (scope.isKept) {
      void perform(readAhead(plan.folders.flatMap(({ name, daemon }) => (daemon ? [] : disk.at(LIVE, name)))), isOver);
      // The job-completed hook flushes whatever this has not.
      flushInPauses(
        () => disk.usage().used.bytes,
        () => flush(disk.at(LIVE)),
        over.signal,
      ).catch(() => {});
    }
    return live;
  }

  async function answer(request: unknown): Promise<string> {
    if (!isMap(request) || isOver()) return 'refused';
    if (request.leave && entering) {
      try {
        // Tidying may put more in the trash, which no purge waits for.
        noteDeleted();
        left = await (await entering).leave();
        if (grant) tell({ ...grant, bytes: left?.bytes });
      } finally {
        over.abort();
      }
    } else if (!entering && ticket !== '' && request.ticket === ticket && isMap(request.variables)) {
      rmSync(join(pod.folder, TICKET));
      entering = enter(eventOf(request.variables, request.payload));
      await entering;
    } else return 'refused';
    return 'done';
  }

  /** A job may fill the disk as it runs, so other scopes make way one by one. Returns whether anything did. */
  function evict(): boolean {
    if (disk.trash.isStuck || percentUsed(disk.usage()) <= plan.limit) return false;
    if (disk.dropOldFolders('Full')) return true;
    const [oldest] = evictionOrder([...disk.scopes.values()]).filter(
      ({ id }) => !wanted.includes(id) && (isForkScope(id) || !onlyForks),
    );
    if (oldest) disk.dropScope(oldest, 'Full');
    return oldest !== undefined;
  }

  const replies = new Set<Promise<void>>();
  const server = createServer((socket) =>
    onLine(socket, (line) => {
      const reply = answer(parseJson(line)).catch((error: unknown) => `failed: ${String(error)}`);
      replies.add(reply.then((text) => finished(socket.end(text), { readable: false })).catch(() => {}));
    }),
  );
  const path = join(jobFolder, SOCKET);
  rmSync(path, { force: true });
  server.listen(path, () => chmodSync(path, 0o666)).unref();

  // After a restart in the middle of a job, that job's scope is not to be touched.
  if (ticket !== '') disk.load();
  for (const id of disk.scopes.keys())
    tidied(id).catch((error: unknown) => disk.say(`${id} was not tidied: ${String(error)}`));
  while (!isOver()) {
    if (ticket !== '') purge();
    const pause = performance.now() + 500;
    await perform(disk.trash.empty(), () => isOver() || performance.now() > pause);
    if (!disk.trash.isEmpty) continue;
    if (deleted < applied) noteDeleted();
    const hasEvicted = ticket !== '' && !isOver() && evict();
    if (!hasEvicted) await setTimeout(500, 0, { signal: over.signal }).catch(() => {});
  }
  await Promise.all(replies);
  noteDeleted();
  pod.report(disk.report(left, deleted));
}

function onLine(socket: Socket, handle: (line: string) => void): void {
  let text = '';
  socket.setEncoding('utf8');
  socket.on('error', () => {});
  socket.on('data', (data: string) => {
    text += data;
    if (text.length > MOST_REQUEST_BYTES) socket.destroy();
    else if (text.endsWith('\n')) {
      socket.pause();
      handle(text);
    }
  });
}
