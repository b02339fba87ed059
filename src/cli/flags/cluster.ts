import { InvalidArgumentError, Option, type Command } from "commander";
import { parseDuration } from "../../util/duration.js";
import { messageOf } from "../../util/errors.js";
import { clusterctlOption, outputOption, patchTypeOption } from "./common.js";
import { defineCommand } from "./define-command.js";

const LONGEST_WAIT_MS = parseDuration("168h");

function timeoutOption(description: string): Option {
  const parse = (text: string): number => {
    try {
      const ms = parseDuration(text);
      if (ms < 1 || ms > LONGEST_WAIT_MS) throw new Error("must be between 1ms and 168h");
      return ms;
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };
  return new Option("--timeout <duration>", description).argParser(parse).default(parse("10m"), "10m");
}

/** As in clusterctl, it takes a list with commas, and may be repeated. */
function providersOption(flags: string, description: string): Option {
  const gather = (value: string, earlier: string[] = []): string[] => [...earlier, ...value.split(",")];
  return new Option(`${flags} <name[:version]>`, description).argParser(gather);
}

function addInit(program: Command): void {
  defineCommand(program, {
    usage: "init",
    description: "take a cluster to Ready providers, with cert-manager and, if asked, the operator",
    load: () => import("../commands/init.js"),
    examples: [
      "--infrastructure aws:v2.11.1",
      "-f providers/ --image registry.example/provider-operator:0.1.0",
      "--infrastructure vsphere --releases ./repository --dry-run",
    ],
  })
    .option("-f, --filename <file...>", "files or folders with Providers and what they name; - is standard input")
    .option("-R, --recursive", "also read the folders inside those folders")
    .addOption(providersOption("--core", "the core provider; without -f, cluster-api by default"))
    .addOption(providersOption("-b, --bootstrap", "bootstrap providers; on a first run kubeadm by default, - for none"))
    .addOption(providersOption("-c, --control-plane", "control plane providers, with the same default"))
    .addOption(providersOption("-i, --infrastructure", "infrastructure providers"))
    .addOption(providersOption("--ipam", "IPAM providers"))
    .addOption(providersOption("--runtime-extension", "runtime extension providers"))
    .addOption(providersOption("--addon", "add-on providers"))
    .option("--target-namespace <name>", "the same as -n; by default a flag's provider goes where its release says")
    .option("--image <image>", "install the operator from this image; without it, init does the work itself")
    .option("--releases <folder>", "a clusterctl local repository, with cert-manager/VERSION/cert-manager.yaml")
    .option("--cert-manager-version <version>", "the version to install where the cluster has none")
    .addOption(clusterctlOption())
    .addOption(patchTypeOption())
    .option("--dry-run", "list what would be written, and write nothing")
    .addOption(timeoutOption("how long to wait until every Provider is Ready"));
}

function addMigrate(program: Command): void {
  defineCommand(program, {
    usage: "migrate",
    description: "take the providers over from cluster-api-operator or clusterctl",
    load: () => import("../commands/migrate.js"),
    examples: ["--dry-run", "--image registry.example/provider-operator:0.1.0 --out providers/"],
  })
    .option("--image <image>", "install the operator from this image")
    .addOption(
      new Option("--no-operator", "remove cluster-api-operator although no operator takes its place").conflicts(
        "image",
      ),
    )
    .option("--out <folder>", "write the Provider files there, with each Secret in a file that only you can read")
    .option("--accept-changes", "go on although something would restart or change")
    .option("--releases <folder>", "a clusterctl local repository, for the releases that the cluster does not hold")
    .addOption(clusterctlOption())
    .addOption(patchTypeOption())
    .option("--dry-run", "show what would happen, and write nothing")
    .addOption(timeoutOption("how long the takeover may take"));
}

/** The commands that manage the Providers of a cluster. */
export function addClusterCommands(program: Command): void {
  addInit(program);
  addMigrate(program);

  defineCommand(program, {
    usage: "status",
    description: "list the Providers in the cluster",
    load: () => import("../commands/status.js"),
    examples: ["--context management", "-n capi-system --offline -o json", "--wait --timeout 15m"],
  })
    .option("--wait", "wait until all are Ready; exit with 1 when one stalls or the time runs out")
    .addOption(timeoutOption("how long --wait waits"))
    .option("--offline", "ask no remote source for newer versions")
    .addOption(clusterctlOption())
    .addOption(outputOption("text", "json"));

  defineCommand(program, {
    usage: "delete <kind/name...>",
    description: "remove providers, with or without a running operator",
    load: () => import("../commands/delete.js"),
    examples: ["infrastructure/aws", "bootstrap/kubeadm control-plane/kubeadm core/cluster-api --include-crds"],
  })
    .option("--force", "delete a provider even though it is in use, as deletionPolicy Delete does")
    .option("--include-crds", "also delete the providers' CRDs; refused while those have objects")
    .addOption(timeoutOption("how long to wait until they are gone"));
}
