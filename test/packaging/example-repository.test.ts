import { chmodSync, cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { EXECUTABLE } from "../../scripts/testbed/operator.js";
import { program, ROOT } from "../../scripts/testbed/programs.js";
import { parseManifests } from "../../src/index.js";
import { readDocument } from "../../src/manifest/yaml/read.js";
import { exec, folderWith, output } from "../support/cli.js";
import { describeWith, shared } from "../support/needs.js";

const EXAMPLE = join(ROOT, "examples", "gitops");
const WORKFLOW = ".github/workflows/providers.yaml";
const read = (...parts) => readFileSync(join(...parts), "utf8");
const { steps, strategy } = readDocument(read(EXAMPLE, WORKFLOW)).jobs.review;

describeWith("actionlint")("the example's workflow", () => {
  test("passes actionlint", async () => {
    expect(await exec(program("actionlint"), [WORKFLOW], { cwd: EXAMPLE })).toMatchObject({ code: 0, stdout: "" });
  });
});

test.each(strategy.matrix.environment)("the Renovate rule finds every spec.version of %s", (environment) => {
  const [{ managerFilePatterns, matchStrings }] = JSON.parse(read(EXAMPLE, "renovate.json")).customManagers;
  const file = `environments/${environment}/providers.yaml`;
  expect(file).toMatch(new RegExp(managerFilePatterns[0].slice(1, -1)));
  const found = [...read(EXAMPLE, file).matchAll(new RegExp(matchStrings[0], "g"))].map(({ groups }) => groups);
  const [core, aws] = parseManifests(read(EXAMPLE, file)).map(({ spec }) => spec.version);
  expect(found).toEqual([
    { depName: "kubernetes-sigs/cluster-api", currentValue: core },
    { depName: "kubernetes-sigs/cluster-api-provider-aws", currentValue: aws },
  ]);
});

describeWith(
  "shared",
  "kustomize",
  "git",
)("a pull request to the example", () => {
  /** Commits the example, then an edit of it, and runs the workflow's steps as far as GitHub would. */
  async function pullRequest(environment, { before = () => undefined, edit, earlierComment = "" }) {
    // The releases come from a folder, and gh only records how it was called.
    const temp = folderWith({
      "bin/provider-operator": `#!/bin/sh\nexec "${process.execPath}" "${EXECUTABLE}" "$@" --releases "${shared("releases")}"\n`,
      "bin/gh": `#!/bin/sh\ncase "$*" in *--paginate*) echo "${earlierComment}" ;; *) echo "$*" > posted ;; esac\n`,
    });
    for (const name of ["provider-operator", "gh"]) chmodSync(join(temp, "bin", name), 0o755);
    const cwd = join(temp, "repository");
    const env = {
      PATH: [join(temp, "bin"), dirname(program("kustomize")), process.env.PATH].join(delimiter),
      ...{ ENVIRONMENT: environment, RUNNER_TEMP: temp, GITHUB_REPOSITORY: "team/fleet", NUMBER: "7" },
      ...{ GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" },
    };
    const commit = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test";
    for (const change of [before, edit]) {
      cpSync(EXAMPLE, cwd, { recursive: true });
      change(cwd);
      await output("bash", ["--norc", "-c", commit], { cwd, env });
    }
    const failures = [];
    for (const step of steps.filter(({ run, name }) => run && name !== "Install")) {
      if (step.if ? !existsSync(join(cwd, "comment.md")) : failures.length > 0) continue;
      const { code, stdout, stderr } = await exec("bash", ["--norc", "-e", "-c", step.run], { cwd, env });
      if (code !== 0) failures.push(`${step.name}: ${stdout}${stderr}`);
    }
    const [comment, posted] = ["comment.md", "posted"].map((name) => existsSync(join(cwd, name)) && read(cwd, name));
    return { failures, comment, posted };
  }
  const replacing = (file, from, to) => (cwd) => writeFileSync(join(cwd, file), read(cwd, file).replace(from, to));
  const VERSIONS = "environments/production/providers.yaml";

  test("an upgrade gets its summary as a comment, with the lines that the page shows", async () => {
    const { failures, comment, posted } = await pullRequest("production", {
      edit: replacing(VERSIONS, "v1.13.5", "v1.14.0"),
    });
    expect([failures, posted]).toEqual([
      [],
      "api --silent repos/team/fleet/issues/7/comments --field body=@comment.md\n",
    ]);
    const [, shown] = /^```markdown\n(.*?)^```$/ms.exec(read(ROOT, "docs", "pull-requests.md"));
    expect(comment.split("\n")).toEqual(expect.arrayContaining(shown.trimEnd().split("\n")));
  });

  test("a new environment passes, and a second run edits the comment", async () => {
    const before = (cwd) => rmSync(join(cwd, "environments", "staging"), { recursive: true });
    const { failures, comment, posted } = await pullRequest("staging", { before, edit: () => 0, earlierComment: "42" });
    expect([failures, posted]).toEqual([[], expect.stringContaining("PATCH repos/team/fleet/issues/comments/42")]);
    expect(comment).toContain("`AWS_B64ENCODED_CREDENTIALS` is now required, and is set in `SOPS-encrypted Secret");
  });

  test("a mistyped patch fails the check", async () => {
    const { failures } = await pullRequest("staging", { edit: replacing("base/core.yaml", "limits", "limit") });
    expect(failures).toEqual([expect.stringMatching(/^Lint: .*did you mean "limits"/s)]);
  });

  test("an upgrade that the operator would refuse fails the check, and the comment says why", async () => {
    const { failures, comment, posted } = await pullRequest("production", {
      before: replacing(VERSIONS, "v1.13.5", "v1.10.10"),
      edit: replacing(VERSIONS, "v1.13.5", "v1.14.0"),
    });
    expect([failures, Boolean(posted)]).toEqual([[expect.stringMatching(/^Summarize: /)], true]);
    expect(comment).toMatch(/would refuse this.*more than 3 minor versions/);
  });
});
