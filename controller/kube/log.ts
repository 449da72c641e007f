const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;

export type LogLevel = (typeof LOG_LEVELS)[number];
export type Log = Record<LogLevel, (message: string, fields?: Record<string, unknown>) => void>;

/** One JSON object per line on standard output. */
export function jsonLog(lowest: LogLevel): Log {
  const at = (level: LogLevel): Log[LogLevel] => {
    if (LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(lowest)) return () => {};
    return (msg, fields) => console.log(JSON.stringify({ time: new Date(), level, msg, ...fields }));
  };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
