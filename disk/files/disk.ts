import { mkdirSync, readdirSync, rmSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { DROP_REASONS, type DropReason } from '../../lib/api/cold-reasons';
import { HISTORY, OLD_NOTES, RECORD, ROOT, SCOPES, TRASH_PREFIX } from '../../lib/api/disk';
import { type DropReport, parseJson, type Report } from '../../lib/api/job-report';
import type { Usage } from '../decide/evict';
import { byRepository, type History, readHistory, readRecord, type ScopeRecord } from '../decide/records';
import { isFolder } from './folder';
import { readNote, writeNote } from './notes';
import { Trash } from './trash';

const MOST_LOSSES = 100;

/** Beyond this many, a report names the drops' reasons and not their repositories. */
const MOST_NAMED_DROPS = 4;

export const recordIn = (folder: string) => readRecord(parseJson(readNote(join(folder, RECORD))));

/** A cache disk: the scopes that are put away on it, and what has been taken off it. */
export class Disk {
  readonly trash: Trash;
  readonly scopes = new Map<string, ScopeRecord>();
  history: History;
  private readonly drops: Omit<DropReport, 'count'>[] = [];

  constructor(
    readonly path: string,
    readonly say: (line: string) => void,
  ) {
    this.trash = new Trash(path);
    this.history = readHistory(parseJson(readNote(this.at(HISTORY))));
  }

  at(...parts: string[]): string {
    return join(this.path, ...parts);
  }

  /** A name on the disk need not be UTF-8, so each comes with the bytes of its path. */
  list(folder = ''): { name: string; path: Buffer }[] {
    const prefix = Buffer.from(`${this.at(folder)}/`);
    return readdirSync(prefix, 'buffer').map((name) => ({
      name: name.toString(),
      path: Buffer.concat([prefix, name]),
    }));
  }

  /** Reads the scopes' records. A scope without one was on its way in or out when a pod was killed. */
  load(): void {
    this.scopes.clear();
    for (const { name, path } of isFolder(this.at(SCOPES)) ? this.list(SCOPES) : []) {
      const record = isFolder(path) ? recordIn(this.at(SCOPES, name)) : undefined;
      if (record?.id === name) this.scopes.set(name, record);
      else this.trash.add(path);
    }
  }

  usage(): Usage {
    const { bsize, blocks, bfree, bavail, files, ffree } = statfsSync(this.path);
    return {
      used: { bytes: (blocks - bfree) * bsize, inodes: files - ffree },
      free: { bytes: bavail * bsize, inodes: files > 0 ? ffree : Infinity },
    };
  }

  save(record: ScopeRecord): void {
    mkdirSync(this.at(SCOPES, record.id), { recursive: true });
    writeNote(this.at(SCOPES, record.id, RECORD), JSON.stringify(record), { flush: true });
    this.scopes.set(record.id, record);
  }

  /** Takes a scope's record away, so that it counts as incomplete until its files are back. */
  checkOut(id: string): ScopeRecord | undefined {
    const record = this.scopes.get(id);
    this.scopes.delete(id);
    mkdirSync(this.at(SCOPES, id), { recursive: true });
    rmSync(this.at(SCOPES, id, RECORD), { force: true });
    return record;
  }

  dropScope(record: ScopeRecord, reason: DropReason): void {
    this.scopes.delete(record.id);
    this.trash.add(this.at(SCOPES, record.id));
    this.noteLoss(record, record.folders, reason, `the scope ${record.id}`);
  }

  noteLoss(
    { id, repository }: Pick<ScopeRecord, 'id' | 'repository'>,
    folders: readonly string[],
    reason: DropReason,
    what = `${folders.join(', ')} of the scope ${id}`,
  ): void {
    this.say(`dropping ${what}: ${DROP_REASONS[reason]}`);
    this.drops.push({ reason, repository });
    const loss = { scope: id, folders, reason, at: Date.now() };
    this.remember({ losses: [...this.history.losses, loss].slice(-MOST_LOSSES) });
  }

  /** The folders of releases 0.1 and 0.2, and whatever else a pod with the whole disk has left at its top. */
  oldFolders(): { name: string; path: Buffer }[] {
    return this.list().filter(
      ({ name }) => ![ROOT, OLD_NOTES, 'lost+found'].includes(name) && !name.startsWith(TRASH_PREFIX),
    );
  }

  /** Returns whether there were any. */
  dropOldFolders(reason: DropReason): boolean {
    const old = this.oldFolders();
    if (old.length === 0) return false;
    this.say(`dropping the folders that belong to no scope: ${DROP_REASONS[reason]}`);
    this.drops.push({ reason });
    for (const { path } of old) this.trash.add(path);
    return true;
  }

  /** The history only explains, so a disk that is too full to take it is no error. The next change tries again. */
  remember(change: Partial<History> = {}): void {
    this.history = { ...this.history, ...change };
    try {
      writeNote(this.at(HISTORY), JSON.stringify(this.history));
    } catch {}
  }

  /**
   * @param live the record of the scope that is in the live area, if it will be kept
   * @param purge the last purge whose files are known to be gone
   */
  report(live?: ScopeRecord, purge = 0): Report {
    const { used, free } = this.usage();
    const warm = [...this.scopes.values(), ...(live ? [live] : [])].filter(({ folders }) => folders.length > 0);
    const keptBytes = Math.min(
      used.bytes,
      warm.reduce((sum, { bytes }) => sum + bytes, 0),
    );
    const drops = new Map<string, DropReport>();
    for (const [index, drop] of this.drops.entries()) {
      const told = index < MOST_NAMED_DROPS ? drop : { reason: drop.reason };
      const key = JSON.stringify(told);
      drops.set(key, { ...told, count: (drops.get(key)?.count ?? 0) + 1 });
    }
    return {
      disk: {
        usedBytes: used.bytes,
        freeBytes: free.bytes,
        scopes: warm.length,
        keptBytes,
        stuck: this.trash.isStuck || undefined,
        purge: purge || undefined,
      },
      drops: [...drops.values()],
      repositories: byRepository(warm),
    };
  }
}
