// Builds the executable as one file: loading its modules one by one would take a fifth of a whole render.
import { cpSync } from "node:fs";
import { buildSync } from "esbuild";

buildSync({
  entryPoints: ["src/cli/main.ts"],
  outfile: "dist/cli/main.cjs",
  bundle: true,
  packages: "external",
  platform: "node",
  target: "node20",
  // In CommonJS a dependency loads when a command first needs it; an ES module would hoist them all to the start.
  format: "cjs",
  supported: { "dynamic-import": false },
  define: { "import.meta.url": "__filename" },
  logLevel: "warning",
});
cpSync("src/manifest/generated", "dist/manifest/generated", { recursive: true });
