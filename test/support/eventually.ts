import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Resolves to the result of `check` once it neither throws nor returns false or null, as `cluster.get` does for a
 * missing object. A check that only asserts returns undefined, and so passes.
 * The deadline is generous, because it is only ever reached by a test that fails.
 */
export async function eventually<T>(check: () => T | Promise<T>, { within = 60_000, every = 50 } = {}): Promise<T> {
  const deadline = performance.now() + within;
  for (let pause = 10; ; pause = Math.min(every, 2 * pause)) {
    try {
      const result = await check();
      if (result !== false && result !== null) return result;
      throw new Error(`Still ${JSON.stringify(result)} after ${within / 1000} s: ${check.toString()}`);
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await sleep(pause);
  }
}
