// Searches for a Provider that ends the operator's process, or keeps it busy for a second without a pause.
// Usage: tsx bench/work-limits.ts [FIRST_SEED] [COUNT]. The seeds run in a child process with a small heap.
import { fork } from "node:child_process";
import { once } from "node:events";
import { sampleProvider } from "../scripts/testbed/sample.js";
import { failingAs, isExpectedError } from "../src/api/errors.js";
import { parsePolicies } from "../src/api/policies.js";
import { asProvider } from "../src/api/provider.js";
import { checkRenderSize, parseComponents, renderMasked } from "../src/engine/load/revision.js";
import { indexUses } from "../src/engine/status/index-uses.js";
import { OPERATOR_LIMITS } from "../src/manifest/limits.js";
import type { Work } from "../src/util/work.js";
import { workCase, type WorkCase } from "./work-cases.js";

const HEAP_MIB = 200;
const LONGEST_STRETCH_MS = 1000;
const SILENCE_MS = 300_000;

/** What the operator computes for a Provider before it asks the server anything. */
function* operatorsWork({ release, spec, variables }: WorkCase): Work<void> {
  const provider = asProvider(sampleProvider("demo", spec));
  const references = {
    variables: new Map(Object.entries(variables)),
    publicVariables: new Map(Object.entries(provider.spec?.variables ?? {})),
    additionalManifests: "",
    patchesFrom: [],
  };
  const policies = failingAs("ComponentsCustomizationError", () => parsePolicies(provider.spec ?? {}));
  yield;
  const components = yield* parseComponents(release, references, OPERATOR_LIMITS);
  const context = { version: "v1.0.0", references, limits: OPERATOR_LIMITS };
  const { objects, applications, mask } = yield* renderMasked(provider, components, context);
  checkRenderSize(objects, OPERATOR_LIMITS);
  yield;
  indexUses(applications, mask.redact);
  yield;
  for (const object of objects) policies.ignoredPaths(object);
}

/** Processor time, so that a busy machine finds nothing that an idle one would not. */
function now(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function attempt(input: WorkCase): { longest: number; outcome: string } {
  const work = operatorsWork(input);
  let [longest, outcome] = [0, ""];
  while (!outcome) {
    const start = now();
    try {
      // As in the operator, short stretches are joined into a slice.
      const sliceEnd = performance.now() + 25;
      while (!outcome && performance.now() < sliceEnd) if (work.next().done) outcome = "rendered";
    } catch (error) {
      outcome = isExpectedError(error) ? `refused: ${error.message.slice(-70)}` : `THREW ${(error as Error).stack}`;
    }
    longest = Math.max(longest, now() - start);
  }
  return { longest, outcome };
}

const [first = 1, count = 500] = process.argv.slice(2).map(Number);
const end = first + count;

if (process.send) {
  for (let seed = first; seed < end; seed++) {
    const input = workCase(seed);
    await new Promise((sent) => process.send?.({ seed, title: input.title }, sent));
    const { longest, outcome } = attempt(input);
    await new Promise((sent) => process.send?.({ longest, outcome }, sent));
  }
} else {
  let [current, findings, worst] = [{ seed: first - 1, title: "" }, 0, 0];
  const report = (text: string): void => console.log(`${++findings}. seed ${current.seed}, ${current.title}: ${text}`);
  while (current.seed + 1 < end) {
    const execArgv = [...process.execArgv, `--max-old-space-size=${HEAP_MIB}`, "--single-threaded-gc"];
    const range = [current.seed + 1, end - current.seed - 1].map(String);
    const child = fork(import.meta.filename, range, { execArgv, stdio: ["ignore", "ignore", "ignore", "ipc"] });
    const watchdog = setTimeout(() => child.kill("SIGKILL"), SILENCE_MS);
    child.on("message", (message: typeof current | ReturnType<typeof attempt>) => {
      watchdog.refresh();
      if ("seed" in message) return void (current = message);
      worst = Math.max(worst, message.longest);
      if (message.longest > LONGEST_STRETCH_MS || message.outcome.startsWith("THREW"))
        report(`${Math.round(message.longest)} ms without a pause; ${message.outcome}`);
    });
    const [code, signal] = (await once(child, "close")) as [number | null, string | null];
    clearTimeout(watchdog);
    if (code) throw new Error(`the search itself failed after seed ${current.seed}`);
    if (signal) report(signal === "SIGKILL" ? "no end in five minutes" : "out of memory");
  }
  console.log(`${count} Providers, ${findings} findings; the longest stretch took ${Math.round(worst)} ms`);
  process.exitCode = findings > 0 ? 1 : 0;
}
