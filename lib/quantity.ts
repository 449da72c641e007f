const BINARY = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const DECIMAL = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const QUANTITY = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,2})|([KMGTPE]i|[numkMGTPE]))?$/;
const NANO = 10n ** 9n;

interface Quantity {
  /** Kubernetes keeps nine decimal places, and rounds up beyond them. */
  readonly nanos: bigint;
  readonly format: 'binary' | 'decimal' | 'exponent';
}

function read(quantity: string | number): Quantity | undefined {
  const match = QUANTITY.exec(String(quantity));
  if (!match) return undefined;
  const [, sign, whole = '', fraction = '', exponent, suffix = ''] = match;
  const binary = suffix.endsWith('i');
  const digits = BigInt(whole + fraction) * (binary ? 1024n ** BigInt(BINARY.indexOf(suffix)) : 1n);
  const power = (binary ? 9 : 3 * DECIMAL.indexOf(suffix)) + Number(exponent ?? 0) - fraction.length;
  const scale = 10n ** BigInt(Math.abs(power));
  const nanos = power >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  return { nanos: sign === '-' ? -nanos : nanos, format: binary ? 'binary' : exponent ? 'exponent' : 'decimal' };
}

/** The amount in a Kubernetes quantity such as `100Gi` or `500m`, or undefined if the text is not one. */
export function parseQuantity(quantity: string | number): number | undefined {
  const nanos = read(quantity)?.nanos;
  return nanos === undefined ? undefined : Number(nanos / NANO) + Number(nanos % NANO) / 1e9;
}

/** A quantity as the API server rewrites it (`1024Mi` is `1Gi`, `0.5` is `500m`), or undefined if it is not one. */
export function canonicalQuantity(quantity: string | number): string | undefined {
  const parsed = read(quantity);
  if (!parsed) return undefined;
  const { nanos, format } = parsed;
  if (nanos === 0n) return '0';
  if (format === 'binary' && nanos % NANO === 0n && nanos >= 1024n * NANO) {
    const [amount, steps] = reduce(nanos / NANO, 1024n, BINARY.length - 1);
    return `${amount}${BINARY[steps]}`;
  }
  const [amount, steps] = reduce(nanos, 1000n, DECIMAL.length - 1);
  return format === 'exponent' && steps !== 3 ? `${amount}e${3 * steps - 9}` : `${amount}${DECIMAL[steps]}`;
}

function reduce(amount: bigint, base: bigint, most: number): [amount: bigint, steps: number] {
  let steps = 0;
  for (; steps < most && amount % base === 0n; steps++) amount /= base;
  return [amount, steps];
}
