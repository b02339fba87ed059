import { createRequire } from "node:module";
import { setFlagsFromString } from "node:v8";
import { Command, CommanderError } from "commander";
import { messageOf } from "../util/errors.js";
import { addClusterCommands } from "./flags/cluster.js";
import { warnOfUnusedKeys } from "./flags/common.js";
import { addPatchCommands } from "./flags/patch.js";
import { addReleaseCommands } from "./flags/release.js";
import { addReviewCommands } from "./flags/review.js";
import { addRunFlags } from "./flags/run.js";
import { defineCommand, EXECUTABLE_NAME } from "./flags/define-command.js";

export function createProgram(): Command {
  const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };
  const program = new Command(EXECUTABLE_NAME)
    .description("Installs Cluster API providers, patched the way you ask, and keeps them that way.")
    .version(version)
    .option("--kubeconfig <file>", "the kubeconfig; by default $KUBECONFIG or ~/.kube/config")
    .option("--context <name>", "the kubeconfig context")
    .option(
      "-n, --namespace <name>",
      "for Providers that name none; with run, status and delete, the only one to look at",
    )
    .configureHelp({ showGlobalOptions: true })
    .hook("preAction", (_, command) => warnOfUnusedKeys(command))
    .exitOverride();

  addRunFlags(
    defineCommand(program, {
      usage: "run",
      description: "run the operator",
      load() {
        // Loading the operator would double V8's young generation, which operator/heap.ts then keeps for good.
        setFlagsFromString("--semi-space-growth-factor=1");
        return import("./commands/run.js");
      },
      examples: ["--leader-elect", "--kubeconfig dev.yaml --insecure-diagnostics --v=4"],
    }),
  );
  addReviewCommands(program);
  addPatchCommands(program);
  addReleaseCommands(program);
  addClusterCommands(program);
  return program;
}

/** Runs the command that `args` name, prints any failure, and sets the exit code. */
export async function runProgram(args: readonly string[]): Promise<void> {
  const program = createProgram();
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    // `diff` keeps 1 for "different", as kubectl does.
    const failure = program.args[0] === "diff" ? 2 : 1;
    if (!(error instanceof CommanderError)) process.stderr.write(`error: ${messageOf(error)}\n`);
    process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : failure;
  }
}
