import type { Command } from "commander";
import { defineCommand } from "./define-command.js";
import { clusterctlOption, outputOption } from "./common.js";

/** The commands that manage the Providers of a cluster. */
export function addClusterCommands(program: Command): void {
  defineCommand(program, {
    usage: "status",
    description: "list the Providers in the cluster",
    load: () => import("../commands/status.js"),
    examples: ["--context management", "-n capi-system --offline -o json"],
  })
    .option("--offline", "ask no remote source for newer versions")
    .addOption(clusterctlOption())
    .addOption(outputOption("text", "json"));
}
