import { providerTitle } from "../../api/provider.js";
import { displayName } from "../../manifest/object.js";
import { imagesOfRender } from "../../render/image-list.js";
import { about } from "../../review/provider-set.js";
import type { ProviderFlags } from "../flags/common.js";
import { Workspace } from "../input/workspace.js";
import { printable, printLines, printObjects, printTable } from "../output/terminal.js";

export default async function images(flags: ProviderFlags & { output: "text" | "json" | "name" }): Promise<number> {
  const workspace = await Workspace.open({ ...flags, secrets: false, requireVariables: false });
  const rows = [];
  for (const provider of workspace.providers()) {
    const revision = await about(provider, () => workspace.render(provider));
    const { redact } = revision.mask;
    for (const { object, container, released, pulled } of imagesOfRender(revision)) {
      const names = { provider: providerTitle(provider), object: redact(displayName(object)), container };
      rows.push({ ...names, released: released === undefined ? null : redact(released), pulled: redact(pulled) });
    }
  }
  if (flags.output === "json") printObjects(rows, "json");
  else if (flags.output === "name") printLines([...new Set(rows.map(({ pulled }) => printable(pulled)))].sort());
  else
    printTable([
      ["PROVIDER", "OBJECT", "CONTAINER", "IN THE RELEASE", "PULLED AS"],
      ...rows.map((row) => [row.provider, row.object, row.container, row.released ?? "-", row.pulled]),
    ]);
  return 0;
}
