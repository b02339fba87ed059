// The executable is a small launcher, main.cjs, and chunks beside it: program.cjs, the parts that its commands load,
// and each large library. Whatever V8 loads takes time and memory, so a command loads only the chunks that it uses.
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, join, resolve } from "node:path";
import { build, transform } from "esbuild";

export const OUTPUT = "dist/cli";

/** Libraries that get a chunk. Any other is part of the chunk that imports it. */
const LARGE = /^(?:@kubernetes\/client-node|js-yaml|prom-client|re2js|selfsigned|socks-proxy-agent|winston)(?:\/|$)/;

/** What a library imports at once but seldom uses. Each gets a chunk that is loaded when an export is first read. */
const SELDOM_USED = {
  "@kubernetes/client-node": ["js-yaml", "jsonpath-plus", "node-fetch", "openid-client", "socks-proxy-agent"],
  "prom-client": ["@opentelemetry/api"],
  commander: ["node:child_process"],
};

const COMMON = {
  bundle: true,
  platform: "node",
  target: "node20",
  format: "cjs",
  supported: { "dynamic-import": false },
  legalComments: "none",
  metafile: true,
  logLevel: "warning",
};

const PROGRAM = {
  entryPoints: { program: "src/cli/main.ts" },
  outdir: OUTPUT,
  outExtension: { ".js": ".cjs" },
  chunkNames: "program-[name]-[hash]",
  format: "esm",
  supported: {},
  splitting: true,
  write: false,
  define: { "import.meta.url": "importMetaUrl" },
};

/** Builds everything. Returns the chunks' paths, and the paths of the files that went into them. */
export async function buildChunks() {
  const builds = new Map();
  const plugins = [splitLibraries(buildLibrary), staticRequires, withoutTypedApis];

  function buildLibrary(specifier, resolveDir, prefix = "") {
    const name = `${prefix}${specifier.replace(/^@|\.js$/g, "").replaceAll("/", "-")}.cjs`;
    const stdin = { contents: `module.exports = require(${JSON.stringify(specifier)});`, resolveDir };
    // Identifiers stay, since libraries read the names of their classes and stack traces show them.
    const options = { ...COMMON, stdin, plugins, minifyWhitespace: true, minifySyntax: true };
    if (!builds.has(name)) builds.set(name, build({ ...options, outfile: join(OUTPUT, name) }));
    return `./${name}`;
  }

  mkdirSync(OUTPUT, { recursive: true });
  await build({ ...COMMON, entryPoints: ["scripts/bundle/launcher.js"], outfile: join(OUTPUT, "main.cjs") });
  builds.set("program.cjs", buildProgram(plugins));
  const metafiles = [];
  // A build adds the libraries that it finds to the map, and this loop reaches those too.
  for (const result of builds.values()) metafiles.push((await result).metafile);
  const pathsOf = (side) => metafiles.flatMap((metafile) => Object.keys(metafile[side]));
  return { chunks: pathsOf("outputs").map((path) => resolve(path)), inputs: pathsOf("inputs") };
}

/** Replaces esbuild's getters, which would slow every call between parts. No export is ever assigned again. */
const PLAIN_EXPORTS = "module.exports = { __esModule: true, ...module.exports };";

/** esbuild splits only ES modules, and Node.js has cached bytecode only for scripts, so each part is converted. */
async function buildProgram(plugins) {
  const result = await build({ ...COMMON, ...PROGRAM, plugins });
  const { platform, target, format, supported } = COMMON;
  for (const { path, text } of result.outputFiles) {
    const url = 'const importMetaUrl = require("node:url").pathToFileURL(__filename).href;';
    const banner = `"use strict";${text.includes("importMetaUrl") ? url : ""}`;
    const { code } = await transform(text, { platform, target, format, supported, banner, footer: PLAIN_EXPORTS });
    writeFileSync(path, code);
  }
  return result;
}

function splitLibraries(buildLibrary) {
  function setup(builder) {
    for (const [library, imports] of Object.entries(SELDOM_USED)) {
      builder.onResolve({ filter: new RegExp(`^(?:${imports.join("|")})$`) }, ({ path, importer, resolveDir }) =>
        importer.replaceAll("\\", "/").includes(`node_modules/${library}/`)
          ? { path: isBuiltin(path) ? path : buildLibrary(path, resolveDir, "deferred-"), namespace: "deferred" }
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
