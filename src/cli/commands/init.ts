import { InputError } from "../../util/errors.js";
import { count } from "../../util/text.js";
import { withCluster } from "../cluster.js";
import { printDryRun } from "../init/dry-run.js";
import type { InitFlags } from "../init/flags.js";
import { install } from "../init/install.js";
import { planInit } from "../init/plan.js";
import { note, printLines } from "../output/terminal.js";
import { Progress } from "../wait/progress.js";

export default async function init(given: InitFlags): Promise<number> {
  const flags = { ...given, filename: given.filename ?? [], namespace: given.targetNamespace ?? given.namespace };
  if (flags.image !== undefined && !/^\S+$/.test(flags.image))
    throw new InputError("--image must name the operator's image, such as registry.example/provider-operator:0.1.0");
  const progress = new Progress();
  return withCluster(flags, async (client) => {
    const plan = await planInit(client, flags, progress);
    if (flags.dryRun) {
      await printDryRun(client, plan);
      return 0;
    }
    await progress.within(flags.timeout, client, (bounded) => install(bounded, plan, flags, progress));
    printLines([`${count(plan.providers.length + plan.kept.length, "Provider")} Ready`]);
    if (!plan.operator && !plan.isOperatorRunning)
      note(["no operator runs, so nothing repairs drift or acts on an edited Provider; --image installs one"]);
    return 0;
  });
}
