import winston from "winston";

export type Logger = winston.Logger;

const FIRST_DEBUG_VERBOSITY = 4;

/** One JSON object per line, on standard error. */
export function createLogger(verbosity: number): Logger {
  return winston.createLogger({
    level: verbosity >= FIRST_DEBUG_VERBOSITY ? "debug" : "info",
    format: winston.format.combine(winston.format.timestamp(), winston.format.json({ deterministic: false })),
    transports: [new winston.transports.Stream({ stream: process.stderr })],
  });
}
