// Builds the executable into dist/cli, with every library in it, so that it runs without node_modules.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { build } from "esbuild";
import { writeLicences } from "./bundle/licences.js";

const OUTPUT = "dist/cli";

const withoutUnusedParts = {
  name: "without-unused-parts",
  setup(builder) {
    const filter = /^(?:\.\/gen\/index\.js|node-fetch|openid-client|hpagent|socks-proxy-agent)$/;
    builder.onResolve({ filter }, ({ importer }) =>
      /@kubernetes[\\/]client-node/.test(importer) ? { path: resolve("scripts/bundle/left-out.js") } : undefined,
    );
  },
};

/** Turns the two ways in which the source loads CommonJS into plain `require` calls, which esbuild can follow. */
const staticRequires = {
  name: "static-requires",
  setup(builder) {
    // lazyModule takes a relative path from its own folder.
    const target = (specifier) => (specifier.startsWith(".") ? resolve("src/util", specifier) : specifier);
    const lazily = (_, specifier) => `((loaded) => () => (loaded ??= require(${JSON.stringify(target(specifier))})))()`;
    builder.onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      loader: "ts",
      contents: readFileSync(path, "utf8")
        .replace(/\blazyModule<[^;"]*?>\(\s*"([^"]+)",?\s*\)/g, lazily)
        .replaceAll('createRequire(import.meta.url)("', 'require("'),
    }));
  },
};

rmSync(OUTPUT, { recursive: true, force: true });
// What is behind an `import()` gets a file of its own, so that a command loads only what it uses.
const { metafile } = await build({
  entryPoints: { program: "src/cli/main.ts" },
  outdir: OUTPUT,
  outExtension: { ".js": ".mjs" },
  splitting: true,
  bundle: true,
  platform: "node",
  target: "node20",
  format: "esm",
  // Identifiers stay, since libraries read the names of their classes and stack traces show them.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  // The CommonJS libraries require Node.js's own modules.
  banner: {
    js: 'import { createRequire as requireAt } from "node:module"; const require = requireAt(import.meta.url);',
  },
  plugins: [withoutUnusedParts, staticRequires],
  legalComments: "none",
  metafile: true,
  logLevel: "warning",
});
writeFileSync(`${OUTPUT}/main.cjs`, '#!/usr/bin/env node\nimport("./program.mjs");\n', { mode: 0o755 });
writeLicences(Object.keys(metafile.inputs), `${OUTPUT}/THIRD_PARTY_LICENSES.txt`);
