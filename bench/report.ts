import { readFileSync } from 'node:fs';

export interface Figure {
  measure: string;
  /** With its unit, as is the baseline. */
  ours: string;
  /** The floor or baseline, measured in the same run. */
  baseline?: string;
  ratio?: number;
  target?: string;
  met?: boolean;
}

/** Prints one row of a Markdown table. */
export function report({ measure, ours, baseline = '', ratio, target = '', met }: Figure) {
  const verdict = met === undefined ? '' : met ? 'yes' : '**no**';
  console.log(`| ${[measure, ours, baseline, ratio?.toFixed(2) ?? '', target, verdict].join(' | ')} |`);
}

/** A size from the environment, for a quick run. */
export const sizeOf = (variable: string, usual: number) => Number(process.env[variable] ?? usual);

export function percentile(samples: number[], share: number) {
  return samples.toSorted((a, b) => a - b)[Math.min(samples.length - 1, Math.floor(samples.length * share))];
}

export const median = (samples: number[]) => percentile(samples, 0.5);

/** A process's peak resident memory. Linux only. */
export const peakMebibytes = (pid: number) =>
  Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
