import { InvalidArgumentError, Option, type Command } from "commander";
// eslint-disable-next-line no-restricted-imports -- These are the flags of the one command that starts the operator.
import type { Endpoint } from "../../operator/options.js";
import { parseDuration } from "../../util/duration.js";
import { messageOf } from "../../util/errors.js";
import { clusterctlOption, patchTypeOption } from "./common.js";

/** Upstream's and klog's flags that have no meaning here. Existing Deployments pass them. */
const IGNORED = [
  "watch-configsecret watch-configmap manager-concurrency profiler-address contention-profiling tls-cipher-suites",
  "add_dir_header alsologtostderr log_backtrace_at log_dir log_file log_file_max_size logtostderr one_output",
  "skip_headers skip_log_headers stderrthreshold vmodule log-flush-frequency logging-format",
].flatMap((line) => line.split(" "));

const LONGEST_TIMER_MS = 2 ** 30;

function parsed<T>(flags: string, description: string, parse: (text: string) => T, fallback: string): Option {
  const argParser = (text: string): T => {
    try {
      return parse(text);
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };
  return new Option(flags, description).argParser(argParser).default(parse(fallback), fallback);
}

function duration(text: string): number {
  const ms = parseDuration(text);
  if (ms < 1 || ms > LONGEST_TIMER_MS) throw new Error("must be between 1ms and 290h");
  return ms;
}

const atLeast =
  (least: number) =>
  (text: string): number => {
    // pflag also takes -v=2.
    const digits = text.replace(/^=/, "");
    if (!/^\d+$/.test(digits) || Number(digits) < least) throw new Error(`must be a whole number from ${least}`);
    return Number(digits);
  };

function boolean(text: string): boolean {
  if (!/^(?:1|t|true|0|f|false)$/i.test(text)) throw new Error("must be true or false");
  return /^[1t]/i.test(text);
}

function endpoint(text: string): Endpoint | false {
  if (text === "0" || text === "") return false;
  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65535) throw new Error('must be host:port or :port, or "0" for none');
  return { host: host || undefined, port: Number(port) };
}

function tlsVersion(text: string): string {
  if (!/^VersionTLS1[23]$/.test(text)) throw new Error("must be VersionTLS12 or VersionTLS13");
  return `TLSv1.${text.at(-1)}`;
}

export function addRunFlags(command: Command): Command {
  const options = [
    new Option("--watch-filter <value>", "handle only Providers with this cluster.x-k8s.io/watch-filter label"),
    new Option("--no-cross-namespace-refs", "refuse Secrets and ConfigMaps from outside a Provider's namespace"),
    clusterctlOption(),
    patchTypeOption(),
    parsed("--concurrency <n>", "Providers worked on at once", atLeast(1), "4"),
    parsed("--sync-period <duration>", "how often everything is checked afresh", duration, "10m"),
    parsed("--min-retry-delay <duration>", "the first delay after a failure", duration, "750ms"),
    parsed("--max-retry-delay <duration>", "the longest delay after a failure", duration, "15m"),
    parsed("--request-timeout <duration>", "for one request to the API server", duration, "1m"),
    parsed(
      "--watch-timeout <duration>",
      "a watch is renewed after one to two of these, so a silent one is noticed",
      duration,
      "25s",
    ),
    parsed(
      "--deletion-timeout <duration>",
      "after this, a deleted Provider goes and names what it left",
      duration,
      "5m",
    ),
    parsed("--fetch-timeout <duration>", "for one attempt to download one file", duration, "2m"),
    parsed("--leader-elect [bool]", "write only while holding the Lease", boolean, "false"),
    new Option("--leader-elect-namespace <name>", "where the Lease is; by default the operator's namespace"),
    parsed("--leader-elect-lease-duration <duration>", "how long a standby waits", duration, "15s"),
    parsed("--leader-elect-renew-deadline <duration>", "how long a leader goes on without renewing", duration, "10s"),
    parsed("--leader-elect-retry-period <duration>", "the time between attempts", duration, "2s"),
    parsed("--health-addr <address>", "serves /healthz and /readyz; 0 for none", endpoint, ":9440"),
    parsed("--diagnostics-address <address>", "serves /metrics; 0 for none", endpoint, ":8443"),
    parsed("--insecure-diagnostics [bool]", "serve metrics over HTTP, to anyone", boolean, "false"),
    new Option("--webhook-host <host>", "the webhook's address; by default all"),
    parsed("--webhook-port <port>", "the webhook's port", atLeast(0), "9443"),
    new Option("--webhook-cert-dir <folder>", "the webhook runs if this holds tls.crt and tls.key").default(
      "/tmp/k8s-webhook-server/serving-certs",
    ),
    parsed("--tls-min-version <version>", "for metrics and the webhook", tlsVersion, "VersionTLS12"),
    parsed("-v, --v <level>", "4 and above add debug lines", atLeast(0), "0"),
    ...IGNORED.map((name) => new Option(`--${name} [value]`).hideHelp()),
  ];
  for (const option of options) command.addOption(option);
  return command;
}
