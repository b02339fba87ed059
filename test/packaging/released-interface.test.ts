import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../scripts/testbed/programs.js";
import { parseManifests } from "../../src/index.js";
import { output } from "../support/cli.js";
import { describeWith } from "../support/needs.js";
import { buildReleased, RELEASED_COMMITS } from "../support/released.js";

const LIST_INTERFACE = `
  const { createProgram } = await import("./src/cli/program.ts");
  const program = createProgram();
  const flags = [program, ...program.commands].flatMap((command) =>
    command.options.flatMap(({ short, long, argChoices = [""] }) =>
      [short, long].filter(Boolean).flatMap((flag) => argChoices.map((choice) => [command.name(), flag, choice].join(" "))),
    ),
  );
  console.log(JSON.stringify({ flags, values: Object.keys(await import("./src/index.ts")) }));
`;

async function interfaceOf(folder) {
  const listed = await output(process.execPath, ["--import=tsx", "--input-type=module"], {
    cwd: folder,
    input: LIST_INTERFACE,
  });
  const exportLists = readFileSync(join(folder, "src/index.ts"), "utf8").match(/(?<=export (?:type )?\{)[^}]*/g);
  const names = exportLists.flatMap((list) => list.match(/\w+(?=\s*(?:,|$))/g));
  return { ...JSON.parse(listed), names };
}

/** One line for each field, type and enum value that the CRDs accept, and for each field that they require. */
function fieldsOf(folder) {
  const [accepted, required] = [[], []];
  function walk(path, schema) {
    accepted.push(`${path} ${schema.type}`, ...(schema.enum ?? []).map((value) => `${path} = ${value}`));
    required.push(...(schema.required ?? []).map((field) => [`${path} ${schema.type}`, field]));
    for (const [key, child] of Object.entries(schema.properties ?? {})) walk(`${path}.${key}`, child);
    for (const child of [schema.items, schema.additionalProperties]) if (child) walk(`${path}[]`, child);
  }
  for (const file of readdirSync(join(folder, "crds"))) {
    const [{ spec }] = parseManifests(readFileSync(join(folder, "crds", file), "utf8"));
    for (const { name, schema } of spec.versions) walk(`${spec.names.kind}/${name}`, schema.openAPIV3Schema);
  }
  return { accepted, required };
}

const missingFrom = (current, released) => [...new Set(released)].filter((item) => !current.includes(item));

for (const commit of RELEASED_COMMITS) {
  describeWith("history")(`what was written against ${commit}`, () => {
    test("finds every flag and library export", async () => {
      const [released, current] = await Promise.all([buildReleased(commit).folder, ROOT].map(interfaceOf));
      expect(released.flags).toContain("run --watch-configmap ");
      expect(released.names).toEqual(expect.arrayContaining(["printManifests", "PatchReport"]));
      for (const part of ["flags", "values", "names"]) expect(missingFrom(current[part], released[part])).toEqual([]);
    });

    test("finds every Provider field, and need set no new one", () => {
      const [released, current] = [buildReleased(commit).folder, ROOT].map(fieldsOf);
      expect(released.accepted).toContain("CoreProvider/v1alpha2.spec.drift.mode = Report");
      expect(missingFrom(current.accepted, released.accepted)).toEqual([]);
      const inOldStructs = current.required.filter(([struct]) => released.accepted.includes(struct));
      expect(missingFrom(released.required.map(String), inOldStructs.map(String))).toEqual([]);
    });
  });
}
