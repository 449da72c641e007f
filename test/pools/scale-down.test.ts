import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { peakAt, recentPeak, peakHistory } from '../../controller/pools/state/demand';
import { decideScaleDown } from '../../controller/pools/scale-down/decide';
import { HOUR, diskIndexOf, NOW, pool, volume } from './samples';

const watched = pool({ idleTimeout: '96h' }, { status: { demand: [] } });
const disks = (count: number, options = {}) =>
  Array.from({ length: count }, (_, index) =>
    volume(`${JSON.stringify(options)}${index}`, { idle: index, ...options }),
  );

/** Retires until nothing is surplus. */
function trim(of, inventory, demand, now) {
  for (;;) {
    const surplus = decideScaleDown(of, inventory, demand, now);
    if (!('volume' in surplus))
      return { left: inventory.idle.map(({ lastUsed }) => (NOW - lastUsed) / HOUR), until: surplus.until };
    inventory.remove(surplus.volume.name);
  }
}

test('a pool keeps what a burst needed for idleTimeout, and then the warmest disks that later demand needs', () => {
  const demand = [
    { disks: 20, until: NOW - 95 * HOUR },
    { disks: 3, until: NOW },
  ];
  const inventory = diskIndexOf(disks(20));
  const { left, until } = trim(watched, inventory, demand, NOW);
  assert.deepEqual([left.length, until], [20, NOW + HOUR]);
  assert.deepEqual(trim(watched, inventory, demand, until), { left: [2, 1, 0], until: NOW + 96 * HOUR });
});

test('a disk that had to be made lately neither goes nor pushes an older one out', () => {
  const inventory = diskIndexOf([...disks(2), ...disks(1, { age: 6 })]);
  const { left, until } = trim(watched, inventory, [{ disks: 2, until: NOW }], NOW);
  assert.deepEqual([left.length, until], [3, NOW + 90 * HOUR]);
});

test('disks in use count towards what is needed', () => {
  const inventory = diskIndexOf(disks(4));
  inventory.put(volume('busy', { phase: 'Bound' }), 'in_use', NOW);
  assert.deepEqual(trim(watched, inventory, [{ disks: 2, until: NOW }], NOW).left, [0]);
});

test('a pool with no record of demand yet loses disks only to maxIdle', () => {
  assert.deepEqual(trim(pool({ idleTimeout: '96h', maxIdle: 2 }), diskIndexOf(disks(5)), [], NOW).left, [1, 0]);
});

test('the record of demand stays short, and never understates a recent peak', () => {
  const window = 96 * HOUR;
  const changes = fc.array(fc.tuple(fc.nat(10 * HOUR), fc.nat(500)), { minLength: 1, maxLength: 300, size: 'max' });
  fc.assert(
    fc.property(changes, (history) => {
      let [now, steps] = [NOW, []];
      const seen = history.map(([after, busy]) => {
        now += after;
        steps = peakHistory([...steps, peakAt(busy, now, window)], window);
        return { busy, at: now };
      });
      const highest = (span: number) => Math.max(...seen.filter(({ at }) => at > now - span).map(({ busy }) => busy));
      const { disks: needed } = recentPeak(steps, now, window);
      assert.ok(needed >= highest(window) && needed <= highest(window + window / 16));
      assert.ok(steps.length <= 33);
    }),
  );
});

test('idle disks stay in order of last use through any changes', () => {
  const changes = fc.array(fc.tuple(fc.nat(8), fc.nat(4), fc.constantFrom('idle' as const, 'in_use' as const)), {
    size: 'medium',
  });
  fc.assert(
    fc.property(changes, (history) => {
      const inventory = diskIndexOf([]);
      for (const [name, idle, state] of history) inventory.put(volume(String(name), { idle }), state, NOW);
      const expected = inventory
        .all('idle')
        .toSorted((a, b) => a.lastUsed - b.lastUsed || a.name.localeCompare(b.name));
      assert.deepEqual(inventory.idle, expected);
    }),
  );
});
