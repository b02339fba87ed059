import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";

export default function setUp() {
  // No test may read or fill the user's own cache of downloads.
  process.env.PROVIDER_OPERATOR_CACHE_DIR = "off";
  execFileSync(process.execPath, ["--import", "tsx", "scripts/testbed/install.ts"], { stdio: "inherit" });
  if (!existsSync("../shared")) {
    console.error(
      "\nNo ../shared folder: the suites for third-party cases, real releases and the catalog are skipped.",
    );
  }
}
