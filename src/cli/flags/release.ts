import type { Command } from "commander";
import { defineCommand } from "./define-command.js";
import { outputOption, withProviderFiles } from "./common.js";

/** The commands that carry releases into a closed network. */
export function addReleaseCommands(program: Command): void {
  withProviderFiles(
    defineCommand(program, {
      usage: "preload",
      description: "print releases as ConfigMaps, for a closed network",
      load: () => import("../commands/preload.js"),
      examples: ["-f provider.yaml | kubectl apply -f -"],
    }),
  ).addOption(outputOption("yaml", "json"));

  withProviderFiles(
    defineCommand(program, {
      usage: "publish [repository]",
      description: "push releases to an OCI registry, each under its version or all under the repository's tag",
      load: () => import("../commands/publish.js"),
      examples: [
        "-f provider.yaml registry.example/capi",
        "-f providers/ registry.example/capi:bundle --releases ./repository",
      ],
    }),
  ).usage("-f FILE... [options] REPOSITORY");
}
