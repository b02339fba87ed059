import { execSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../scripts/testbed/programs.js";

/** The commit of each released format version. What works with one of them must work with every later build. */
export const RELEASED_COMMITS = ["b4660af", "f7790b1"];

export const hasHistory = () =>
  RELEASED_COMMITS.every((commit) => spawnSync("git", ["cat-file", "-e", commit], { cwd: ROOT }).status === 0);

/** A checkout of `commit` with its own dependencies and its executable built. It is kept for later runs. */
export function buildReleased(commit) {
  const folder = join(ROOT, ".tools", "released", commit);
  if (!existsSync(folder)) {
    mkdirSync(join(folder, ".."), { recursive: true });
    const partial = mkdtempSync(`${folder}-`);
    execSync(`git archive ${commit} | tar -x -C "${partial}"`, { cwd: ROOT });
    execSync("npm ci --omit=dev --ignore-scripts --no-audit --no-fund && node scripts/bundle.js", { cwd: partial });
    // The executable reads these schemas, which the slower, full build would copy.
    cpSync(join(partial, "src/manifest/generated"), join(partial, "dist/manifest/generated"), { recursive: true });
    // Another test file may have built it meanwhile.
    if (existsSync(folder)) rmSync(partial, { recursive: true });
    else renameSync(partial, folder);
  }
  return { folder, executable: join(folder, "dist", "cli", "main.cjs") };
}
