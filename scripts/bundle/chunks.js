// The executable is a small launcher, main.cjs, and chunks beside it: program.cjs, and one for each large library.
// V8 keeps the text of whatever it loads, so a library that a command does not use is best left in a file of its own.
import { copyFileSync, mkdirSync, readFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { build } from "esbuild";

export const OUTPUT = "dist/cli";

/** Libraries that get a chunk. Any other is part of the chunk that imports it. */
const LARGE = /^(?:@kubernetes\/client-node|js-yaml|prom-client|re2js|selfsigned|socks-proxy-agent|winston)(?:\/|$)/;

/** What a library imports at once but seldom uses. Each gets a chunk that is loaded when an export is first read. */
const SELDOM_USED = {
  "@kubernetes/client-node": ["js-yaml", "jsonpath-plus", "node-fetch", "openid-client", "socks-proxy-agent"],
  "prom-client": ["@opentelemetry/api"],
};

const COMMON = {
  bundle: true,
  platform: "node",
  target: "node20",
  // In CommonJS a module is evaluated when a command first needs it; an ES module would hoist them all to the start.
  format: "cjs",
  supported: { "dynamic-import": false },
  legalComments: "none",
  metafile: true,
  logLevel: "warning",
};

const PROGRAM = {
  entryPoints: ["src/cli/main.ts"],
  define: { "import.meta.url": "importMetaUrl" },
  banner: { js: '"use strict"; const importMetaUrl = require("node:url").pathToFileURL(__filename).href;' },
};

/** Builds everything. Returns the chunks' paths, and the paths of the files that went into them. */
export async function buildChunks() {
  const builds = new Map();

  function buildChunk(name, options) {
    const outfile = join(OUTPUT, name);
    const plugins = [splitLibraries(buildLibrary), staticRequires, withoutTypedApis];
    if (!builds.has(outfile)) builds.set(outfile, build({ ...COMMON, ...options, outfile, plugins }));
    return `./${name}`;
  }

  function buildLibrary(specifier, resolveDir, prefix = "") {
    const name = `${prefix}${specifier.replace(/^@|\.js$/g, "").replaceAll("/", "-")}.cjs`;
    const stdin = { contents: `module.exports = require(${JSON.stringify(specifier)});`, resolveDir };
    // Identifiers stay, since libraries read the names of their classes and stack traces show them.
    return buildChunk(name, { stdin, minifyWhitespace: true, minifySyntax: true });
  }

  mkdirSync(OUTPUT, { recursive: true });
  await build({ ...COMMON, entryPoints: ["scripts/bundle/launcher.js"], outfile: join(OUTPUT, "main.cjs") });
  buildChunk("program.cjs", PROGRAM);
  const inputs = [];
  // A build adds the libraries that it finds to the map, and this loop reaches those too.
  for (const result of builds.values()) inputs.push(...Object.keys((await result).metafile.inputs));
  return { chunks: [...builds.keys()].map((path) => resolve(path)), inputs };
}

function splitLibraries(buildLibrary) {
  function setup(builder) {
    for (const [library, imports] of Object.entries(SELDOM_USED)) {
      builder.onResolve({ filter: new RegExp(`^(?:${imports.join("|")})$`) }, ({ path, importer, resolveDir }) =>
        importer.replaceAll("\\", "/").includes(`node_modules/${library}/`)
          ? { path: buildLibrary(path, resolveDir, "deferred-"), namespace: "deferred" }
          : undefined,
      );
    }
    builder.onResolve({ filter: LARGE }, ({ path, importer, resolveDir }) =>
      importer === "<stdin>" ? undefined : { path: buildLibrary(path, resolveDir), external: true },
    );
    // The proxy is the prototype, because esbuild copies the own properties of an import and keeps its prototype.
    builder.onLoad({ filter: /./, namespace: "deferred" }, ({ path }) => ({
      contents: `module.exports = Object.create(new Proxy({}, { get: (_, name) => require("${path}")[name] }));`,
    }));
    builder.onResolve({ filter: /./, namespace: "deferred" }, ({ path }) => ({ path, external: true }));
    // Generated data stays JSON, which is read faster than the same data as JavaScript.
    builder.onResolve({ filter: /\/generated\/.*\.json$/ }, ({ path, resolveDir }) => {
      copyFileSync(resolve(resolveDir, path), join(OUTPUT, basename(path)));
      return { path: `./${basename(path)}`, external: true };
    });
  }
  return { name: "split-libraries", setup };
}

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
        .replace(/^#!.*/, "")
        .replace(/\blazyModule<[^;"]*?>\(\s*"([^"]+)",?\s*\)/g, lazily)
        .replaceAll('createRequire(import.meta.url)("', 'require("'),
    }));
  },
};

/** KubeConfig imports the client's generated API classes, which are most of its size. Objects stay raw here. */
const withoutTypedApis = {
  name: "without-typed-apis",
  setup(builder) {
    builder.onLoad({ filter: /client-node[\\/]dist[\\/]gen[\\/]index\.js$/ }, () => ({
      contents: `function unavailable() { throw new Error("the typed Kubernetes APIs are not in the executable"); }
        export { unavailable as createConfiguration, unavailable as ServerConfiguration };`,
    }));
  },
};
