import { Option, type Command } from "commander";
import { defineCommand } from "./define-command.js";
import { outputOption, patchTypeOption } from "./common.js";

/** The commands that work on plain manifests, with no release. */
export function addPatchCommands(program: Command): void {
  defineCommand(program, {
    usage: "patch <manifests...>",
    description: "apply patches to manifest files",
    load: () => import("../commands/patch.js"),
    examples: ["--patches patches.yaml components.yaml", "--patches provider.yaml -o json - < components.yaml"],
  })
    .requiredOption("--patches <file>", "a patches list, a map with manifestPatches or patches, or a Provider")
    .addOption(patchTypeOption())
    .addOption(outputOption("yaml", "json"));

  const dialect = new Option("--type <type>", "the dialect; by default strategic wherever it fits");
  defineCommand(program, {
    usage: "make-patch <original> <edited>",
    description: "print the smallest patches list that turns one file into the other",
    load: () => import("../commands/make-patch.js"),
    examples: ["rendered.yaml edited.yaml", "rendered.yaml edited.yaml --type json"],
  })
    .addOption(dialect.choices(["strategic", "merge", "json"]))
    .addOption(outputOption("yaml", "json"));
}
