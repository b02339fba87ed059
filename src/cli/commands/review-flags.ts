import { Option, type Command } from "commander";
import { defineCommand } from "../define-command.js";
import { outputOption, withProviderFiles } from "../flags.js";

/** The commands that show what Provider files will do, before they are applied. */
export function addReviewCommands(program: Command): void {
  withProviderFiles(
    defineCommand(program, {
      usage: "render",
      description: "print what the operator would apply",
      load: () => import("./render.js"),
      examples: ["-f provider.yaml", "-f providers/ --releases ./repository -o json"],
    }),
  ).addOption(outputOption("yaml", "json"));

  withProviderFiles(
    defineCommand(program, {
      usage: "lint",
      description: "find mistakes in Provider files, with no cluster",
      load: () => import("./lint.js"),
      examples: ["-f provider.yaml --strict", "-f provider.yaml --to-version v1.12.0 -o github"],
    }),
  )
    .option("--to-version <version>", "also check that the patches survive this upgrade")
    .option("--strict", "fail on warnings too")
    .addOption(outputOption("text", "json", "github"));

  const against = new Option("--against <file...>", "compare with these earlier files instead of the cluster");
  withProviderFiles(
    defineCommand(program, {
      usage: "diff",
      description: "show what would change; exits 0 if nothing, 1 if something, 2 on failure",
      load: () => import("./diff.js"),
      examples: ["-f provider.yaml", "-f new.yaml --against old.yaml", "-f provider.yaml --to-version v1.12.0"],
    }),
  )
    .addOption(against.conflicts("toVersion"))
    .option("--to-version <version>", "compare with this version instead of the cluster")
    .option("--full", "show new objects and large CRD changes whole");

  withProviderFiles(
    defineCommand(program, {
      usage: "explain [object] [path]",
      description: "show which step or patch set the fields of KIND/NAME",
      load: () => import("./explain.js"),
      examples: [
        "-f provider.yaml Deployment/capi-controller-manager",
        "-f provider.yaml Deployment/capi-controller-manager 'spec.template.spec.containers[name=manager].image'",
      ],
    }),
  ).usage("-f FILE... [options] KIND/NAME [PATH]");
}
