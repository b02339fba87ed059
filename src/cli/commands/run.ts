import { createLogger } from "../../operator/logger.js";
import { runOperator } from "../../operator/run.js";
import type { OperatorOptions } from "../../operator/options.js";
import { messageOf } from "../../util/errors.js";

export default async function run(options: OperatorOptions): Promise<never> {
  const logger = createLogger(options.v);
  logger.info("starting", { pid: process.pid, node: process.version });
  const stop = new AbortController();
  for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, () => stop.abort());
  const code = await runOperator(options, logger, stop.signal).then(
    () => 0,
    (error: unknown) => (logger.error(messageOf(error)), 1),
  );
  // After a lost Lease nothing may be drained, so the process ends as soon as its last line is out.
  await new Promise((flushed) => setImmediate(() => process.stderr.write("", flushed)));
  process.exit(code);
}
