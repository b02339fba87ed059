// Random histories against the state machine. MODEL_SEED names the first, and MODEL_HISTORIES how many there are.
// They are played in a process of their own, where the engine is several times as fast as in Jest's sandbox.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { build } from "esbuild";

const FIRST = Number(process.env.MODEL_SEED ?? 1);
const HISTORIES = Number(process.env.MODEL_HISTORIES ?? 2000);
const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const PROGRAM = path("../../node_modules/.cache/model.mjs");

beforeAll(() =>
  build({
    ...{ entryPoints: [path("model/play.ts")], outfile: PROGRAM },
    ...{ bundle: true, platform: "node", format: "esm", packages: "external" },
    // From there, the engine finds the schemas of built-in kinds.
    define: { "import.meta.url": JSON.stringify(new URL("../../src/util/lazy.ts", import.meta.url)) },
  }),
);

async function play(size, histories) {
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
