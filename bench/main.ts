import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Argument, Command } from "commander";
import { CONTROL_PLANE_PROGRAMS, installPrograms } from "../scripts/testbed/programs.js";
import { live } from "./live.js";
import { formatTables, type Inputs, type Row } from "./measure.js";
import { memory } from "./memory.js";
import { offline } from "./offline.js";
import { probes } from "./probes.js";
import { scale } from "./scale.js";
import { soak } from "./soak.js";
import { stored } from "./stored.js";
import { upgrade } from "./upgrade.js";
import { upstream } from "./upstream.js";

const PARTS: Record<string, (inputs: Inputs) => AsyncGenerator<Row>> = {
  offline: ({ repository, scratch }) => offline(repository, scratch),
  live,
  upstream,
  upgrade,
  probes,
  memory,
  stored,
  scale,
  soak,
};

const command = new Command("npm run bench --")
  .argument("<releases>", "a clusterctl local repository")
  .addArgument(new Argument("[parts...]", "by default, all but the soak").choices(Object.keys(PARTS)))
  .option("--upstream <program>", "cluster-api-operator's executable, to compare with")
  .showHelpAfterError()
  .parse();
const [folder, asked] = command.processedArgs as [string, string[]];
const { upstream: program } = command.opts<{ upstream?: string }>();

await installPrograms([...CONTROL_PLANE_PROGRAMS, "kustomize"]);
const scratch = mkdtempSync(join(tmpdir(), "provider-operator-bench-"));
const inputs = { repository: resolve(folder), scratch, upstreamProgram: program && resolve(program) };
const rows: Row[] = [];
try {
  for (const [name, part] of Object.entries(PARTS)) {
    if (asked.length > 0 ? !asked.includes(name) : name === "soak") continue;
    console.error(`Measuring "${name}"`);
    for await (const row of part(inputs)) rows.push(row);
  }
} finally {
  console.log(formatTables(rows));
  rmSync(scratch, { recursive: true, force: true });
}
