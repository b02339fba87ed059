// Random histories against the state machine. MODEL_SEED names the first, and MODEL_HISTORIES how many there are.
// They are played in a process of their own, where the engine is several times as fast as in Jest's sandbox.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { build } from "esbuild";

const FIRST = Number(process.env.MODEL_SEED ?? 1);
const HISTORIES = Number(process.env.MODEL_HISTORIES ?? 2000);
const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const PROGRAM = path("../../node_modules/.cache/model.mjs");

/** Each of `edits` is a source file, a text in it, and what is put in its place. */
async function play(size, histories, edits = []) {
  const sources = new Map();
  for (const [file, text, replacement] of edits) {
    const source = sources.get(file) ?? readFileSync(path(`../../src/${file}`), "utf8");
    expect(source).toContain(text);
    sources.set(file, source.replace(text, replacement));
  }
  const editing = (builder) =>
    sources.forEach((contents, file) =>
      builder.onLoad({ filter: new RegExp(`${file}$`) }, () => ({ loader: "ts", contents })),
    );
  await build({
    ...{ entryPoints: [path("model/play.ts")], outfile: PROGRAM, plugins: [{ name: "edits", setup: editing }] },
    ...{ bundle: true, platform: "node", format: "esm", packages: "external" },
    // From there, the engine finds the schemas of built-in kinds.
    define: { "import.meta.url": JSON.stringify(new URL("../../src/util/lazy.ts", import.meta.url)) },
  });
  const args = ["--min-semi-space-size=32", "--max-semi-space-size=32", PROGRAM, size, FIRST, Math.ceil(histories)];
  return JSON.parse((await promisify(execFile)(process.execPath, args.map(String))).stdout);
}

const EVERY_WRITE = expect.arrayContaining(["apply", "serve", "migrate", "delete", "commit", "record", "killed"]);

test("one Provider keeps the five rules after every write", async () => {
  expect(await play(1, HISTORIES)).toEqual(EVERY_WRITE);
}, 900_000);

test("three Providers keep them too, with contracts that fit, one commit and no deadlock", async () => {
  expect(await play(3, HISTORIES / 20)).toEqual(EVERY_WRITE);
}, 900_000);

test.each([
  [1, [["apply/rollout/steps.ts", "backends.every((key) => gates.handedOver.has(key))", "true"]]],
  [2, [["apply/rollout/steps.ts", '(step === "switch" || gates.mayCommit)', "true"]]],
  [3, [["engine/rollout/revision.ts", "values.get(name) ?? last", "last"]]],
  [
    4,
    [
      ["engine/rollout/observe.ts", "caughtUp(status, evidence, reader.now())", "status"],
      ["engine/rollout/observe.ts", "shown ?? versionBehindStatus(status, evidence)", "undefined"],
      ["engine/rollout/observe.ts", "if (other) return", "if (false) return"],
    ],
  ],
  [5, [["engine/rollout/decide.ts", '"another" && !desired.obstacle', '"another"']]],
])("the model finds it when the code for rule %i is taken out", async (rule, edits) => {
  // A status that wins over the objects takes something from the running pods before it lowers their version.
  await expect(play(1, 2000, edits)).rejects.toThrow(rule === 4 ? /rule [124]:/ : `rule ${rule}:`);
});
