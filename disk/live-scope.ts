import { machine } from 'node:os';
import { LIVE, type Plan, type PlannedFolder, RECORD, SCOPES } from '../lib/api/disk';
import type { DropReason } from '../lib/api/cold-reasons';
import type { Daemons } from './daemons';
import { percentUsed } from './decide/evict';
import { type Amount, less, type ScopeRecord } from './decide/records';
import { type Scope, withholdsDocker } from './decide/scope';
import { type Visit, warmthOf, whyUnfit } from './decide/warmth';
import type { Disk } from './files/disk';
import { perform, statOf } from './files/folder';
import { copyTree, moveEntries, trashEntries } from './files/move';
import { syncFolder, writeNote } from './files/notes';
import { holdsFiles } from './files/tidy';
import { tidyFolders } from './tidying';

/** A folder that takes longer to copy stays empty, since the job may well fill it sooner. */
const LONGEST_COPY = 20_000;

/** What takes longer is finished by the next pod, while its runner waits for a job. */
const LONGEST_TIDY = 2000;

/** A file's time comes from a coarser clock than ours, or from a server's. */
const CLOCK_MARGIN = 5000;

/** A job gets no more of the disk than this before it starts. */
export const highWater = ({ limit }: Plan) => (limit + 100) / 2;

/** One job's scope, from its way into the live area to the end of the job. */
export class LiveScope {
  record: ScopeRecord;
  /** What had been written to the disk that is no part of this job's growth. */
  private before: Amount;
  /** The daemons that run on this scope's stores. */
  private readonly running = new Set<string>();
  private enteredAt = 0;

  constructor(
    private readonly disk: Disk,
    private readonly plan: Plan,
    readonly scope: Scope,
    private readonly repository: string | undefined,
    private readonly daemons: Daemons,
  ) {
    const { id } = scope;
    const earlier = id === undefined ? undefined : disk.checkOut(id);
    const own = plan.shared ? undefined : repository;
    this.record = {
      id: id ?? '',
      bytes: 0,
      inodes: 0,
      folders: [],
      stores: [],
      ...earlier,
      repository: own,
      lastUsed: Date.now(),
      purge: Math.max(earlier?.purge ?? 0, disk.history.purge ?? 0),
    };
    this.before = this.written();
  }

  /** Moves the scope's files in, and copies what it lacks from the default branch's. Both must have been tidied. */
  async enter(): Promise<Visit> {
    const { disk, plan, scope } = this;
    const plain = plan.folders.filter(({ daemon }) => daemon === undefined);
    const containers = new Set(
      [plan.dockerd, ...plan.folders.map(({ daemon }) => daemon)].flatMap((each) => each ?? []),
    );
    const restarts = Promise.all([...containers].map((container) => this.restart(container)));
    const moved = plain.filter((folder) => this.isFit(folder, this.record) && this.moveIn(folder));
    const [copied, stores] = await Promise.all([this.copyIn(plain.filter((each) => !moved.includes(each))), restarts]);

    const kept = plan.folders.map(({ name }) => name);
    const found = [...moved, ...copied, ...stores.flat()].map(({ name }) => name);
    const { jobs, losses } = disk.history;
    const warmth = warmthOf(
      scope,
      kept,
      found,
      losses.filter((loss) => loss.scope === scope.id),
    );
    disk.remember({ jobs: jobs + 1, losses: losses.filter((loss) => loss.scope !== scope.id) });

    this.enteredAt = Date.now();
    const daemonsOwn = kept.filter((name) => !plain.some((each) => each.name === name));
    const elsewhere = this.record.folders.filter((name) => statOf(this.parked(name)));
    this.save({
      folders: [...elsewhere, ...found],
      stores: [...new Set([...this.record.stores, ...daemonsOwn])],
      machine: daemonsOwn.length > 0 ? machine() : this.record.machine,
      untidySince: this.record.lastUsed - CLOCK_MARGIN,
    });
    syncFolder(disk.at(LIVE));
    const { repository } = this;
    return { ...warmth, repository, level: scope.level, copied: copied.map(({ name }) => name), jobs: jobs + 1 };
  }

  /** Tidies and measures what the job has left. Resolves to the scope's record, unless it is thrown away. */
  async leave(): Promise<ScopeRecord | undefined> {
    const { disk, plan, record } = this;
    if (!this.scope.isKept) return undefined;
    const deadline = performance.now() + LONGEST_TIDY;
    const plain = plan.folders.flatMap(({ name, daemon }) => (daemon === undefined ? name : []));
    const [stores, tidied] = await Promise.all([
      Promise.all([...this.running].map((container) => this.usedStores(container))),
      tidyFolders(disk, record, disk.at(LIVE), plain, () => performance.now() > deadline),
    ]);
    const elsewhere = record.folders.filter((name) => statOf(this.parked(name)));
    // A process that the job has left running can make a folder seem damaged, so the next pod judges that.
    const filled = tidied.isDone && tidied.failures.size === 0 ? tidied.filled : undefined;
    const now = less(this.written(), tidied.discarded);
    this.save({
      folders: [...elsewhere, ...(filled ?? record.folders.filter((name) => plain.includes(name))), ...stores.flat()],
      bytes: Math.max(0, record.bytes + now.bytes - this.before.bytes),
      inodes: Math.max(0, record.inodes + now.inodes - this.before.inodes),
      lastUsed: Date.now(),
      untidySince: filled ? undefined : record.untidySince,
    });
    return this.record;
  }

  /** The disk's use, as if the trash were not being emptied meanwhile. One job has the disk, so its growth is that job's. */
  private written(): Amount {
    const [{ used }, { freed }] = [this.disk.usage(), this.disk.trash];
    return { bytes: used.bytes + freed.bytes, inodes: used.inodes + freed.inodes };
  }

  private save(change: Partial<ScopeRecord>): void {
    this.record = { ...this.record, ...change };
    if (this.scope.isKept) writeNote(this.disk.at(LIVE, RECORD), JSON.stringify(this.record), { flush: true });
  }

  private parked(name: string, { id } = this.record): string {
    return this.disk.at(SCOPES, id, name);
  }

  /** Whether a scope has this folder in a state that this pod can use. The job's own scope loses one that is not. */
  private isFit(folder: PlannedFolder, of: ScopeRecord): boolean {
    const found = of.id === '' ? undefined : statOf(this.parked(folder.name, of));
    const reason = found && whyUnfit(folder, found, (of.machine ?? machine()) !== machine());
    if (reason && of === this.record) this.drop(folder, reason);
    return found !== undefined && reason === undefined;
  }

  private drop({ name }: PlannedFolder, reason: DropReason): void {
    this.disk.trash.add(this.parked(name));
    this.disk.noteLoss(this.record, [name], reason);
  }

  private moveIn(folder: PlannedFolder, from = this.parked(folder.name)): boolean {
    const live = this.disk.at(LIVE, folder.name);
    try {
      moveEntries(from, live, this.disk.trash);
      return true;
    } catch {
      trashEntries(live, this.disk.trash);
      this.drop(folder, 'Damaged');
      return false;
    }
  }

  private async copyIn(folders: readonly PlannedFolder[]): Promise<PlannedFolder[]> {
    const { disk, plan } = this;
    const base = disk.scopes.get(this.scope.base ?? '');
    const { uncopied = [], lastUsed } = this.record;
    const wanted = folders.filter(
      (folder) => base?.folders.includes(folder.name) && !uncopied.includes(folder.name) && this.isFit(folder, base),
    );
    if (!base || wanted.length === 0) return [];
    // The job's own scope stays the newest, as that is the one which is blamed for a full disk.
    disk.save({ ...base, lastUsed: lastUsed - 1 });
    const deadline = performance.now() + LONGEST_COPY;
    // Files are copied side by side, so each takes its room before it is written.
    const taken = { ...this.written() };
    const { used, free } = disk.usage();
    const check = (bytes: number) => {
      taken.bytes += bytes;
      taken.inodes++;
      const { freed } = disk.trash;
      const after = { bytes: taken.bytes - freed.bytes, inodes: taken.inodes - freed.inodes };
      const left = { bytes: used.bytes + free.bytes - after.bytes, inodes: used.inodes + free.inodes - after.inodes };
      if (percentUsed({ used: after, free: left }) > highWater(plan)) throw new Error('the disk has no room for it');
      if (performance.now() > deadline) throw new Error(`it takes more than ${LONGEST_COPY / 1000} s`);
    };
    const copied: PlannedFolder[] = [];
    for (const folder of wanted) {
      const [start, began] = [this.written(), performance.now()];
      Object.assign(taken, start);
      // No container mounts this, so the job gets the folder whole or not at all.
      const copy = disk.at(LIVE, '.copy');
      try {
        await copyTree(Buffer.from(this.parked(folder.name, base)), Buffer.from(copy), check);
        if (this.moveIn(folder, copy)) copied.push(folder);
      } catch (error) {
        disk.say(`${folder.name} is not copied from the default branch: ${String(error)}`);
        const wasted = less(this.written(), start);
        this.before = { bytes: this.before.bytes + wasted.bytes, inodes: this.before.inodes + wasted.inodes };
        // One that only came late in the list has its turn with the next job.
        if (performance.now() - began > LONGEST_COPY / 2)
          this.record = { ...this.record, uncopied: [...(this.record.uncopied ?? []), folder.name] };
      }
      disk.trash.add(copy);
    }
    return copied;
  }

  /** Gives a container's daemon the scope's stores. Resolves to those that hold an earlier job's files. */
  private async restart(container: string): Promise<PlannedFolder[]> {
    const { disk, plan, daemons } = this;
    if (container === plan.dockerd && withholdsDocker(this.scope, plan)) {
      if (!(await daemons(container, 'stop'))) throw new Error(`the dockerd in ${container} does not stop`);
      return [];
    }
    const own = plan.folders.filter(({ daemon }) => daemon === container);
    const stores = own.filter((store) => this.isFit(store, this.record));
    // The daemon has started on empty stores, which are as good as any.
    if (stores.length > 0 && !(await daemons(container, 'stop'))) {
      disk.say(`the daemon in ${container} does not stop, so it goes on with an empty store`);
      void daemons(container, 'start');
      return [];
    }
    if (own.length > 0) this.running.add(container);
    if (stores.length === 0) return [];

    const empty = () => stores.forEach(({ name }) => trashEntries(disk.at(LIVE, name), disk.trash));
    empty();
    const moved = stores.filter((store) => this.moveIn(store));
    const answer = await daemons(container, 'start');
    if (answer !== 'failed') return answer === 'done' ? moved : [];
    // It did start on an empty store, so neither its flags nor its settings are to blame.
    empty();
    for (const store of moved) this.drop(store, 'Damaged');
    await daemons(container, 'start-empty');
    return [];
  }

  /** A daemon fills its store even if no job uses it. dockerd can tell, and of any other the files' times do. */
  private async usedStores(container: string): Promise<string[]> {
    const names = this.plan.folders.flatMap(({ name, daemon }) => (daemon === container ? name : []));
    if (container === this.plan.dockerd) return (await this.daemons(container, 'tidy')) === 'unused' ? [] : names;
    const isUsed = (name: string) =>
      this.record.folders.includes(name) ||
      perform(holdsFiles(this.disk.at(LIVE, name), this.enteredAt)).catch(() => false);
    const used = await Promise.all(names.map(async (name) => isUsed(name)));
    return names.filter((_, index) => used[index]);
  }
}
