import { Option, type Command } from "commander";
import { isExpectedError } from "../../api/errors.js";
import type { RenderSettings } from "../../engine/load/inputs.js";
import type { MapPatchType } from "../../patch/entries.js";
import { DEFAULT_CLUSTERCTL_PATH, readClusterctlConfig, unusedKeys } from "../../source/clusterctl-config.js";
import { warn } from "../output/terminal.js";

export interface GlobalFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

/** For the commands that read Provider files. */
export interface ProviderFlags extends GlobalFlags, RenderSettings {
  defaultPatchType: MapPatchType;
  filename: string[];
  recursive?: boolean;
  releases?: string;
}

export type ObjectFormat = "yaml" | "json";

export function outputOption(...formats: string[]): Option {
  return new Option("-o, --output <format>", "output format").choices(formats).default(formats[0]);
}

export function patchTypeOption(): Option {
  const description =
    "how a map in patches is read when it has no type; merge replaces lists, as cluster-api-operator does";
  return new Option("--default-patch-type <type>", description).choices(["strategic", "merge"]).default("strategic");
}

export function clusterctlOption(): Option {
  const description = "a clusterctl.yaml, for its providers and images";
  return new Option("--clusterctl-config <file>", description).default(DEFAULT_CLUSTERCTL_PATH);
}

/** Names the keys of clusterctl.yaml that a command ignores. The operator says so in its log instead. */
export function warnOfUnusedKeys(command: Command): void {
  const path = command.getOptionValue("clusterctlConfig") as string | undefined;
  if (path === undefined || command.name() === "run") return;
  try {
    warn(unusedKeys(readClusterctlConfig(path, String), { readsVariables: command.name() === "init" }));
  } catch (error) {
    // The command reports a bad file in its own format.
    if (!isExpectedError(error)) throw error;
  }
}

/** Declares the flags of `ProviderFlags`. */
export function withProviderFiles(command: Command): Command {
  return command
    .requiredOption(
      "-f, --filename <file...>",
      "files or folders with Providers and what they name; - is standard input",
    )
    .option("-R, --recursive", "also read the folders inside those folders")
    .option("--releases <folder>", "a clusterctl local repository, used in place of every source")
    .addOption(clusterctlOption())
    .addOption(patchTypeOption());
}

export function noSecretsOption(): Option {
  return new Option("--no-secrets", "go on without a Provider's Secrets, with placeholders for the values");
}

/** It may be given several times. `parseVersionTargets` reads the values. */
export function toVersionOption(description: string): Option {
  return new Option(
    "--to-version <[label=]version>",
    `${description}; with a label such as infrastructure-aws, for that provider only; may be repeated`,
  ).argParser((value, earlier: string[] = []) => [...earlier, value]);
}
