import { readdirSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { stringify } from "yaml";
import { printJson } from "../../src/manifest/json-text.js";
import { readBlockYaml } from "../../src/manifest/yaml/block.js";
import { readFully } from "../../src/manifest/yaml/read.js";
import { printYaml } from "../../src/manifest/yaml/write.js";
import { awkwardJson, SEED } from "../support/arbitraries.js";
import { describeWith, shared } from "../support/needs.js";

/** Returns how many of the texts the quick reader took. Each must come out as the full parser has it. */
function agreed(texts) {
  const scalars = new Map();
  return texts.filter((text) => {
    const quick = readBlockYaml(text, readFully, scalars);
    if (quick !== undefined && printJson(quick) !== printJson(readFully(text)))
      throw new Error(`misread: ${JSON.stringify(text)}`);
    return quick !== undefined;
  }).length;
}

test("agrees with the full parser on printed values", () => {
  const values = fc
    .sample(awkwardJson, { seed: SEED, numRuns: 500 })
    .map((value) => ({ a: [{ b: value }, value], c: value }));
  expect(
    agreed(
      values.flatMap((value) => [
        printYaml(value),
        stringify(value, { lineWidth: 8, minContentWidth: 0, aliasDuplicateObjects: false }),
      ]),
    ),
  ).toBeGreaterThan(250);
});

test("agrees with the full parser on lines put together at random", () => {
  const heads = ["a:", "b: ", "c: ", "d:  ", "- ", "- ", "-", "- e: ", "- f:", "- - ", "", "", "on: ", "__proto__: "];
  const tails = [
    "",
    "",
    "x",
    "x y",
    "1",
    "|",
    "|-",
    "|+",
    ">",
    "|2",
    "'q'",
    '"q"',
    "'q",
    "q'",
    '"q\\',
    "{}",
    "[]",
    "# c",
    "x # c",
    "x#",
    "x:",
    "x ",
    "-x",
    "- x",
    "\t",
    "\tx",
    "&a x",
    "*a",
    "a:b",
    "~",
    ".inf",
    "\u00a0",
  ];
  const line = fc.tuple(
    fc.constantFrom("", "", "", "  ", "  ", " ", "    "),
    fc.constantFrom(...heads),
    fc.constantFrom(...tails),
  );
  const text = fc
    .array(line, { minLength: 1, maxLength: 4 })
    .map((lines) => lines.map((parts) => `${parts.join("")}\n`).join(""));
  const texts = fc.sample(fc.tuple(fc.constantFrom("", "k:\n", "k: |\n", "k: v\n", "k: |-\n  v\n"), text), {
    seed: SEED,
    numRuns: 6000,
  });
  expect(agreed(texts.map((parts) => parts.join("")))).toBeGreaterThan(300);
});

test("agrees with the full parser on double quotes over several lines", () => {
  const piece = fc.constantFrom("a", " ", "\n  ", "\n  ", "\n", "\t", "\\", "\\\\", "\\ ", "\\n", '\\"', "#");
  const texts = fc.sample(fc.array(piece, { maxLength: 6 }), { seed: SEED, numRuns: 3000 });
  expect(agreed(texts.map((pieces) => `k: "${pieces.join("")}"\n`))).toBeGreaterThan(300);
});

describeWith("shared")("real releases", () => {
  test("are read quickly for the most part, and alike", () => {
    const files = readdirSync(shared("releases"), { recursive: true }).filter((name) =>
      name.endsWith("components.yaml"),
    );
    // The releases of one provider are much alike, so one of each is enough.
    const oneEach = new Map(files.sort().map((name) => [name.split("/")[0], name]));
    const documents = [...oneEach.values()].flatMap((name) =>
      readFileSync(shared("releases", name), "utf8").split(/^---\n/m),
    );
    expect(agreed(documents) / documents.length).toBeGreaterThan(0.9);
  });
});
