import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { providerTitle } from "../../api/provider.js";
import { umbrellaChartOf } from "../../install/migrate/keepers.js";
import { displayName, namespaceOf, type KubeObject } from "../../manifest/object.js";
import { formatDiagnostic } from "../../patch/diagnostic.js";
import { summarize } from "../../review/summary/summary.js";
import { InputError } from "../../util/errors.js";
import { count, listSome } from "../../util/text.js";
import { withCluster } from "../cluster.js";
import { asText } from "../diff/text.js";
import { writeFiles } from "../migrate/files.js";
import type { MigrateFlags } from "../migrate/flags.js";
import { planMigration, type MigratePlan } from "../migrate/plan.js";
import { takeOver, UPSTREAM } from "../migrate/take-over.js";
import { note, printable, printLines, warn } from "../output/terminal.js";
import { Progress } from "../wait/progress.js";

function line(action: string, object: KubeObject): string {
  return printable(`  ${action} ${displayName(object)}${namespaceOf(object) && ` in ${namespaceOf(object)}`}`);
}

function show({ reviews, upstream, successor }: MigratePlan): void {
  for (const review of reviews) {
    const title = providerTitle(review.provider);
    const lines = asText({ review, summary: summarize(review) }, false);
    printLines(lines.length > 0 ? lines : [printable(`${title} ${review.running}: nothing restarts or changes`)]);
    for (const diagnostic of review.diagnostics) {
      const text = `${title}: ${review.mask.redact(formatDiagnostic(diagnostic))}`;
      process.stderr.write(`${diagnostic.severity}: ${printable(text)}\n`);
    }
  }
  if (successor) printLines(["operator:", line("apply", successor.deployment)]);
  if (!upstream) return;
  const { helmRecords, webhooks, leftovers } = upstream;
  printLines([`${UPSTREAM}:`, ...[...helmRecords, ...webhooks, ...leftovers].map((object) => line("delete", object))]);
}

/** Throws unless it is safe to go on, or the user has agreed to what is not. */
function checkMayGoOn({ reviews, upstream, keepers, installed }: MigratePlan, flags: MigrateFlags): void {
  if (reviews.some(({ diagnostics }) => diagnostics.some(({ severity }) => severity === "error")))
    throw new InputError("nothing was written; mend the errors above first");
  const active = keepers.find(({ isActive }) => isActive);
  if (active)
    throw new InputError(
      `${active.title} would install ${UPSTREAM} again, which can delete the Providers; ${active.pause} first`,
    );
  const changing = reviews.filter(({ changes, removals }) => changes.length + removals.length > 0);
  const umbrella = upstream && umbrellaChartOf(upstream);
  const lacksRights = reviews.some(({ diagnostics }) => diagnostics.some(({ code }) => code === "missing-right"));
  const objections = [
    ...(lacksRights ? ["the operator would lack the rights that are named above"] : []),
    ...(changing.length > 0
      ? [`${listSome(changing.map(({ provider }) => providerTitle(provider)))} would change as shown`]
      : []),
    ...(umbrella ? [`Helm would forget all of the chart ${umbrella}, of which ${UPSTREAM} is only a part`] : []),
  ];
  if (objections.length > 0 && !flags.acceptChanges)
    throw new InputError(
      `${objections.join(", and ")}; nothing was written, and --accept-changes goes on all the same`,
    );
  if (upstream?.deployments.length && !installed && !flags.image && flags.operator && !flags.dryRun)
    throw new InputError(`no operator would be left; give --image, or --no-operator if you will install it yourself`);
}

async function run(flags: MigrateFlags, keep: (text: string) => string): Promise<void> {
  const progress = new Progress();
  await withCluster(flags, async (client) => {
    const plan = await planMigration({ client, flags, progress, keep });
    show(plan);
    const made = plan.files.filter(({ isNew, isSecret }) => isNew && !isSecret);
    if (flags.dryRun) printLines(made.map(({ name, text }) => printable(`---\n# ${name}\n${text.trimEnd()}`)));
    checkMayGoOn(plan, flags);
    if (flags.dryRun) return;
    if (flags.out !== undefined) writeFiles(flags.out, plan.files);
    const hasOperator = await progress.within(flags.timeout, client, (bounded) => takeOver(bounded, plan, progress));
    printLines([`${count(plan.reviews.length, "Provider")} Ready`]);
    warn(
      plan.keepers.map(({ title, removal }) => `${title} still lists ${UPSTREAM}, and must not run again; ${removal}`),
    );
    if (flags.out === undefined && made.length > 0) note(["run this again with --out DIR to get the Provider files"]);
    if (!hasOperator) note(["no operator runs, so nothing repairs drift or acts on an edited Provider"]);
  });
}

export default async function migrate(flags: MigrateFlags): Promise<number> {
  if (flags.image !== undefined && !/^\S+$/.test(flags.image))
    throw new InputError("--image must name the operator's image, such as registry.example/provider-operator:0.1.0");
  if (flags.out === "") throw new InputError("--out must name a folder");
  let scratch: string | undefined;
  try {
    await run({ ...flags, filename: [] }, (text) => {
      scratch = mkdtempSync(join(tmpdir(), "provider-operator-"));
      writeFileSync(join(scratch, "clusterctl.yaml"), text, { mode: 0o600 });
      return join(scratch, "clusterctl.yaml");
    });
    return 0;
  } finally {
    if (scratch) rmSync(scratch, { recursive: true, force: true });
  }
}
