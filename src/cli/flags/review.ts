import { Option, type Command } from "commander";
import { defineCommand } from "./define-command.js";
import { noSecretsOption, outputOption, toVersionOption, withProviderFiles } from "./common.js";

/** The commands that show what Provider files will do, before they are applied. */
export function addReviewCommands(program: Command): void {
  withProviderFiles(
    defineCommand(program, {
      usage: "render",
      description: "print what the operator would apply",
      load: () => import("../commands/render.js"),
      examples: ["-f provider.yaml", "-f providers/ --releases ./repository -o json"],
    }),
  )
    .addOption(noSecretsOption())
    .addOption(outputOption("yaml", "json"));

  withProviderFiles(
    defineCommand(program, {
      usage: "lint",
      description: "find mistakes in Provider files, with no cluster",
      load: () => import("../commands/lint.js"),
      examples: [
        "-f provider.yaml --strict",
        "-R -f clusters/production --no-secrets -o github",
        "-f providers/ --to-version cluster-api=v1.12.0 --to-version infrastructure-aws=v2.9.0",
      ],
    }),
  )
    .addOption(noSecretsOption())
    .addOption(toVersionOption("also check that the patches survive this upgrade"))
    .option("--strict", "fail on warnings too")
    .addOption(outputOption("text", "json", "github", "markdown"));

  const against = new Option("--against <file...>", "compare with these earlier files instead of the cluster");
  withProviderFiles(
    defineCommand(program, {
      usage: "diff",
      description: "show what would change; exits 0 if nothing, 1 if something, 2 on failure",
      load: () => import("../commands/diff.js"),
      examples: [
        "-f provider.yaml",
        "-f new.yaml --against old.yaml -o markdown",
        "-f provider.yaml --to-version v1.12.0",
      ],
    }),
  )
    .addOption(against.conflicts("toVersion"))
    .addOption(toVersionOption("compare with this version instead of the cluster"))
    .addOption(noSecretsOption())
    .addOption(
      new Option("--prune", "take the cluster's Providers and policies that the files lack to be deleted").conflicts([
        "against",
        "toVersion",
      ]),
    )
    .option("--full", "show new objects and large CRD changes whole")
    .addOption(outputOption("text", "markdown", "json"));

  const plan = withProviderFiles(
    defineCommand(program, {
      usage: "plan",
      description: "list the legal steps to the newest versions, for the cluster's Providers or for those of -f",
      load: () => import("../commands/plan.js"),
      examples: ["--to v1.12.10", "-f providers/ -o markdown", "-f providers/ --write --pin"],
    }),
  )
    .option("--to <version>", "stop at this version of the core provider")
    .option("--kubernetes-version <version>", "that of the management cluster, which files do not tell")
    .option("--write", "write the first step into the files")
    .option("--into <file...>", "with --write, the kustomize patches that hold the versions, where -f is their build")
    .option("--pin", "with --write, also write each spec.fetchConfig.digest")
    .addOption(outputOption("text", "markdown", "json"));
  plan.options.find((option) => option.name() === "filename")?.makeOptionMandatory(false);

  withProviderFiles(
    defineCommand(program, {
      usage: "explain [object] [path]",
      description: "show which step or patch set the fields of KIND/NAME",
      load: () => import("../commands/explain.js"),
      examples: [
        "-f provider.yaml Deployment/capi-controller-manager",
        "-f provider.yaml Deployment/capi-controller-manager 'spec.template.spec.containers[name=manager].image'",
      ],
    }),
  )
    .addOption(noSecretsOption())
    .usage("-f FILE... [options] KIND/NAME [PATH]");

  withProviderFiles(
    defineCommand(program, {
      usage: "images",
      description: "list every image, as the release names it and as the cluster will pull it; needs no Secret",
      load: () => import("../commands/images.js"),
      examples: ["-f providers/", "-f providers/ -o name"],
    }),
  ).addOption(outputOption("text", "json", "name"));

  withProviderFiles(
    defineCommand(program, {
      usage: "variables",
      description: "list every variable, its default, and where it is set; prints no secret value",
      load: () => import("../commands/variables.js"),
      examples: ["-f provider.yaml", "-f providers/ -o json"],
    }),
  ).addOption(outputOption("text", "json"));
}
