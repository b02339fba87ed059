import { createRequire } from "node:module";
import { Command, Option } from "commander";
import { clusterctlOption, outputOption, patchTypeOption } from "./flags.js";
import { addRunFlags } from "./commands/run-flags.js";

/** A command resolves to its exit code. It gets the flags that are declared for it below. */
type Handler = (flags: never, args: string[]) => Promise<number>;

const NAME = "provider-operator";

export function createProgram(): Command {
  const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };
  const program = new Command(NAME)
    .description("Installs Cluster API providers, patched the way you ask, and keeps them that way.")
    .version(version)
    .option("--kubeconfig <file>", "the kubeconfig; by default $KUBECONFIG or ~/.kube/config")
    .option("--context <name>", "the kubeconfig context")
    .option("-n, --namespace <name>", "for Providers that name none; with run and status, the only one to look at")
    .configureHelp({ showGlobalOptions: true })
    .exitOverride();

  /** `load` keeps each command from paying for the imports of the others. */
  function command(
    usage: string,
    description: string,
    load: () => Promise<{ default: Handler }>,
    examples: string[],
  ): Command {
    const created = program.command(usage).description(description);
    const name = created.name();
    return created
      .addHelpText("after", `\nExamples:\n${examples.map((line) => `  ${NAME} ${name} ${line}`).join("\n")}`)
      .action(async () => {
        const { default: handle } = await load();
        process.exitCode = await handle(created.optsWithGlobals<never>(), created.args);
      });
  }

  const withProviderFiles = (created: Command): Command =>
    created
      .requiredOption(
        "-f, --filename <file...>",
        "files or folders with Providers and what they name; - is standard input",
      )
      .option("--releases <folder>", "a clusterctl local repository, used in place of every source")
      .addOption(clusterctlOption())
      .addOption(patchTypeOption());

  addRunFlags(
    command("run", "run the operator", () => import("./commands/run.js"), [
      "--leader-elect",
      "--kubeconfig dev.yaml --insecure-diagnostics --v=4",
    ]),
  );

  command("patch <manifests...>", "apply patches to manifest files", () => import("./commands/patch.js"), [
    "--patches patches.yaml components.yaml",
    "--patches provider.yaml -o json - < components.yaml",
  ])
    .requiredOption("--patches <file>", "a patches list, a map with manifestPatches or patches, or a Provider")
    .addOption(patchTypeOption())
    .addOption(outputOption("yaml", "json"));

  withProviderFiles(
    command("render", "print what the operator would apply", () => import("./commands/render.js"), [
      "-f provider.yaml",
      "-f providers/ --releases ./repository -o json",
    ]),
  ).addOption(outputOption("yaml", "json"));

  withProviderFiles(
    command("lint", "find mistakes in Provider files, with no cluster", () => import("./commands/lint.js"), [
      "-f provider.yaml --strict",
      "-f provider.yaml --to-version v1.12.0 -o github",
    ]),
  )
    .option("--to-version <version>", "also check that the patches survive this upgrade")
    .option("--strict", "fail on warnings too")
    .addOption(outputOption("text", "json", "github"));

  withProviderFiles(
    command(
      "diff",
      "show what would change; exits 0 if nothing, 1 if something, 2 on failure",
      () => import("./commands/diff.js"),
      ["-f provider.yaml", "-f new.yaml --against old.yaml", "-f provider.yaml --to-version v1.12.0"],
    ),
  )
    .addOption(
      new Option("--against <file...>", "compare with these earlier files instead of the cluster").conflicts(
        "toVersion",
      ),
    )
    .option("--to-version <version>", "compare with this version instead of the cluster")
    .option("--full", "show new objects and large CRD changes whole");

  withProviderFiles(
    command(
      "explain [object] [path]",
      "show which step or patch set the fields of KIND/NAME",
      () => import("./commands/explain.js"),
      [
        "-f provider.yaml Deployment/capi-controller-manager",
        "-f provider.yaml Deployment/capi-controller-manager 'spec.template.spec.containers[name=manager].image'",
      ],
    ),
  ).usage("-f FILE... [options] KIND/NAME [PATH]");

  command(
    "make-patch <original> <edited>",
    "print the smallest patches list that turns one file into the other",
    () => import("./commands/make-patch.js"),
    ["rendered.yaml edited.yaml", "rendered.yaml edited.yaml --type json"],
  )
    .addOption(
      new Option("--type <type>", "the dialect; by default strategic wherever it fits").choices([
        "strategic",
        "merge",
        "json",
      ]),
    )
    .addOption(outputOption("yaml", "json"));

  withProviderFiles(
    command("preload", "print releases as ConfigMaps, for a closed network", () => import("./commands/preload.js"), [
      "-f provider.yaml | kubectl apply -f -",
    ]),
  ).addOption(outputOption("yaml", "json"));

  command("status", "list the Providers in the cluster", () => import("./commands/status.js"), [
    "--context management",
    "-n capi-system --offline -o json",
  ])
    .option("--offline", "ask no remote source for newer versions")
    .addOption(clusterctlOption())
    .addOption(outputOption("text", "json"));
  return program;
}
