import type { Command } from "commander";
import { defineCommand } from "../define-command.js";
import { outputOption, withProviderFiles } from "../flags.js";

/** The commands that carry releases into a closed network. */
export function addReleaseCommands(program: Command): void {
  withProviderFiles(
    defineCommand(program, {
      usage: "preload",
      description: "print releases as ConfigMaps, for a closed network",
      load: () => import("./preload.js"),
      examples: ["-f provider.yaml | kubectl apply -f -"],
    }),
  ).addOption(outputOption("yaml", "json"));
}
