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
const UPGRADE = ".github/workflows/upgrade.yaml";
const read = (...parts) => readFileSync(join(...parts), "utf8");
const { steps, strategy } = readDocument(read(EXAMPLE, WORKFLOW)).jobs.review;

describeWith("actionlint")("the example's workflows", () => {
  test.each([WORKFLOW, UPGRADE])("%s passes actionlint", async (file) => {
    expect(await exec(program("actionlint"), [file], { cwd: EXAMPLE })).toMatchObject({ code: 0, stdout: "" });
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

describeWith("kustomize")("the example's name references", () => {
  test("make a Provider follow the names of generated Secrets and ConfigMaps", async () => {
    const generated = (name) => ({ name, namespace: "capa-system", literals: ["key=value"] });
    const spec = {
      additionalManifests: { name: "extras" },
      patchesFrom: [{ configMap: { name: "not-generated" } }, { configMap: { name: "patches" } }],
      fetchConfig: { caSecret: { name: "ca" } },
    };
    const patch = JSON.stringify({ ...parseManifests(read(EXAMPLE, "base/aws.yaml"))[1], spec });
    const cwd = folderWith({
      "overlay/kustomization.yaml": JSON.stringify({
        resources: ["../base"],
        secretGenerator: ["aws-variables", "ca"].map(generated),
        configMapGenerator: ["extras", "patches"].map(generated),
        patches: [{ patch }],
      }),
    });
    cpSync(join(EXAMPLE, "base"), join(cwd, "base"), { recursive: true });
    const objects = parseManifests(await output(program("kustomize"), ["build", "overlay"], { cwd }));
    const named = (start) => ({
      name: objects.map(({ metadata }) => metadata.name).find((name) => name.startsWith(`${start}-`)),
    });
    expect(objects.find(({ kind }) => kind === "InfrastructureProvider").spec).toMatchObject({
      configSecret: named("aws-variables"),
      additionalManifests: named("extras"),
      patchesFrom: [{ configMap: { name: "not-generated" } }, { configMap: named("patches") }],
      fetchConfig: { caSecret: named("ca") },
    });
  });
});

describeWith(
  "shared",
  "kustomize",
  "git",
)("a pull request to the example", () => {
  /** A Git repository with one commit of the example for each change. `gh` is a script that stands in for GitHub. */
  async function repositoryWith(environment, gh, ...changes) {
    const temp = folderWith({
      "bin/provider-operator": `#!/bin/sh\nexec "${process.execPath}" "${EXECUTABLE}" "$@" --releases "${shared("releases")}"\n`,
      "bin/gh": `#!/bin/sh\n${gh}\n`,
    });
    for (const name of ["provider-operator", "gh"]) chmodSync(join(temp, "bin", name), 0o755);
    const cwd = join(temp, "repository");
    const env = {
      PATH: [join(temp, "bin"), dirname(program("kustomize")), process.env.PATH].join(delimiter),
      ...{ ENVIRONMENT: environment, RUNNER_TEMP: temp, GITHUB_REPOSITORY: "team/fleet", NUMBER: "7" },
      ...{ GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1", GITHUB_REF_NAME: "main" },
    };
    const shell = (script) => output("bash", ["--norc", "-c", script], { cwd, env });
    for (const change of changes) {
      cpSync(EXAMPLE, cwd, { recursive: true });
      change(cwd);
      await shell(`git init -q && git add -A && ${COMMIT}`);
    }
    /** Runs a job's steps as far as GitHub would, and returns the failures. */
    async function runJob(job) {
      const failures = [];
      for (const step of job.filter(({ run, name }) => run && name !== "Install")) {
        const runsAfter = /cancelled/.test(step.if) ? [true, false] : [/failure/.test(step.if)];
        if (!runsAfter.includes(failures.length > 0)) continue;
        const { code, stdout, stderr } = await exec("bash", ["--norc", "-e", "-c", step.run], { cwd, env });
        if (code !== 0) failures.push(`${step.name}: ${stdout}${stderr}`);
      }
      return failures;
    }
    return { shell, runJob, contentOf: (name) => existsSync(join(cwd, name)) && read(cwd, name) };
  }
  const COMMIT = "git -c user.name=test -c user.email=test@example.com commit --allow-empty -qm test";

  async function pullRequest(environment, { before = () => undefined, edit, earlierComment = "" }) {
    const gh = `case "$*" in *--paginate*) echo "${earlierComment}" ;; *) echo "$*" > posted ;; esac`;
    const { runJob, contentOf } = await repositoryWith(environment, gh, before, edit);
    return { failures: await runJob(steps), comment: contentOf("comment.md"), posted: contentOf("posted") };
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

  test("a mistyped patch fails the check, and the summary of the commit before it is replaced", async () => {
    const edit = replacing("base/core.yaml", "limits", "limit");
    const { failures, comment, posted } = await pullRequest("staging", { edit, earlierComment: "42" });
    expect(failures[0]).toMatch(/^Lint: .*did you mean "limits"/s);
    expect([comment, posted]).toEqual([
      expect.stringContaining("this commit failed"),
      expect.stringContaining("PATCH"),
    ]);
  });

  test("the scheduled workflow proposes the next step, and keeps off a branch that someone has added to", async () => {
    const gh = `case "$2" in list) test ! -f ../called || echo 7 ;; create | edit) echo "$*" > ../called ;; esac`;
    const { shell, runJob, contentOf } = await repositoryWith("production", gh, () => undefined);
    const job = readDocument(read(EXAMPLE, UPGRADE)).jobs.propose.steps;
    const BRANCH = "upgrade-providers/production";
    const proposed = (command) => shell(`git -C ../origin.git ${command}`);
    await shell("git init -q --bare ../origin.git && git remote add origin ../origin.git && git tag start");

    expect(await runJob(job)).toEqual([]);
    expect(await proposed(`show ${BRANCH}:${VERSIONS}`)).toBe(read(EXAMPLE, VERSIONS).replace("v1.13.5", "v1.14.0"));
    expect(contentOf("../called")).toMatch(`pr create --head ${BRANCH} --base main --title Upgrade the providers`);
    expect(contentOf("../plan.md")).toMatch(/`cluster-api`: `v1.13.5` to `v1.14.0`\n.*copy the image \S+ to mirror/);

    await shell(`${COMMIT} && git push -q origin HEAD:${BRANCH} && git reset -q --hard start`);
    expect(await runJob(job)).toEqual([]);
    expect(await proposed(`log -1 --format=%an ${BRANCH}`)).toBe("test\n");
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
