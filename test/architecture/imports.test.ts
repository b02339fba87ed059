import { build } from "esbuild";

/** A path of imports that ends where it began, if there is one. */
function findCircle(importsOf) {
  const cleared = new Set();
  function visit(file, path) {
    if (path.includes(file)) return [...path.slice(path.indexOf(file)), file];
    if (cleared.has(file)) return undefined;
    cleared.add(file);
    return (importsOf.get(file) ?? []).reduce((found, next) => found ?? visit(next, [...path, file]), undefined);
  }
  return [...importsOf.keys()].reduce((found, file) => found ?? visit(file, []), undefined);
}

test("a circle is found", () => {
  expect(findCircle(new Map(Object.entries({ a: ["b"], b: ["d", "c"], c: ["b"] })))).toEqual(["b", "c", "b"]);
});

test("no file of the source imports itself by way of others", async () => {
  const { metafile } = await build({
    entryPoints: ["src/**/*.ts"],
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    packages: "external",
    outdir: "unused",
    write: false,
    metafile: true,
  });
  const files = Object.entries(metafile.inputs);
  const importsOf = new Map(files.map(([file, { imports }]) => [file, imports.map(({ path }) => path)]));
  expect(importsOf.get("src/engine/reconcile.ts")).toContain("src/engine/rollout/cluster-reader.ts");
  expect(findCircle(importsOf)).toBeUndefined();
});
