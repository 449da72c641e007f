// Loaded into every test file, so that a property test makes the same choices in each run. WARMFLEET_SEED tries others.
import fc from 'fast-check';

fc.configureGlobal({ seed: Number(process.env.WARMFLEET_SEED ?? 1) });
