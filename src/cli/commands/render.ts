import type { ObjectFormat, ProviderFlags } from "../flags/common.js";
import { printObjects } from "../output/terminal.js";
import { Workspace } from "../input/workspace.js";

export default async function render(flags: ProviderFlags & { output: ObjectFormat }): Promise<number> {
  const renders = await (await Workspace.open(flags)).renderAll();
  printObjects(
    renders.flatMap(({ objects }) => objects),
    flags.output,
  );
  return 0;
}
