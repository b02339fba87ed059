import { deployment, sampleProvider } from "../../scripts/testbed/sample.js";
import { specProblems } from "../../src/api/validate.js";
import { imagesOfRender } from "../../src/render/image-list.js";
import { checked } from "../support/checks.js";

const template = (image) => ({ spec: { restartPolicy: "Never", containers: [{ name: "main", image }] } });
const object = (apiVersion, kind, spec) => ({ apiVersion, kind, metadata: { name: "a" }, spec });
const job = (image) => object("batch/v1", "Job", { template: template(image) });
const pulled = ({ rendered }) => imagesOfRender(rendered).map((image) => image.pulled);
const mirrors = (...pairs) => ({ imageMirrors: pairs.map((pair) => ({ from: pair[0], to: pair[1] })) });

describe("imageMirrors", () => {
  const spec = mirrors(
    ["example.com", "m.example/all"],
    ["example.com/team/", "m.example/team/"],
    ["example.com/team/tool", "m.example/other"],
    ["docker.io", "m.example/hub"],
    ["busybox", "m.example/box"],
    ["localhost", "m.example/local"],
  );

  test.each([
    ["example.com/a/b:v1", "m.example/all/a/b:v1"],
    ["example.com/team/a/b:v1@sha256:abc", "m.example/team/a/b:v1@sha256:abc"],
    ["example.com/team-b/a", "m.example/all/team-b/a"],
    ["example.com/team/tool:v1", "m.example/other:v1"],
    ["nginx:1.27", "m.example/hub/library/nginx:1.27"],
    ["someone/gadget", "m.example/hub/someone/gadget"],
    ["index.docker.io/nginx", "m.example/hub/library/nginx"],
    ["busybox:1", "m.example/box:1"],
    ["example.com.other/a", "example.com.other/a"],
    ["localhost:5000/a", "localhost:5000/a"],
  ])("%s is pulled as %s", (image, expected) => {
    expect(pulled(checked([deployment("d", { image })], spec))).toEqual([expected]);
  });

  test("they reach every pod template, and what a patch sets", () => {
    const image = "example.com/a";
    const objects = [
      deployment("d", { image }, { volumes: [{ name: "v", image: { reference: image } }] }),
      object("batch/v1", "CronJob", { schedule: "@daily", jobTemplate: { spec: job(image).spec } }),
      object("example.com/v1", "Rollout", { template: template(image) }),
    ];
    const sidecar = { template: { spec: { initContainers: [{ name: "side", image: "example.com/b" }] } } };
    const { rendered } = checked(objects, { ...spec, patches: [{ kind: "Deployment", spec: sidecar }] });
    expect(imagesOfRender(rendered).map((one) => [one.object.kind, one.container, one.released, one.pulled])).toEqual([
      ["Deployment", "manager", image, "m.example/all/a"],
      ["Deployment", "side", undefined, "m.example/all/b"],
      ["Deployment", "v", image, "m.example/all/a"],
      ["CronJob", "main", image, "m.example/all/a"],
      ["Rollout", "main", image, "m.example/all/a"],
    ]);
  });

  test("an image that they leave is a note, and reaching none is a warning", () => {
    const release = [deployment("d"), job("other.example/a")];
    const [some, none] = ["example.com", "exmaple.com"].map((from) => checked(release, mirrors([from, "m.example"])));
    expect([some.warnings, some.notes]).toEqual([[], [expect.stringContaining("does not reach other.example/a")]]);
    expect(none.warnings).toEqual([expect.stringContaining("spec.imageMirrors reaches no image")]);
  });

  test("an image that the Provider sets and a mirror then moves is no warning", () => {
    const pinned = { deployment: { containers: [{ name: "manager", imageUrl: "example.com/mine" }] } };
    const result = checked([deployment("d")], { ...spec, ...pinned });
    expect([pulled(result), result.diagnostics]).toEqual([["m.example/all/mine"], []]);
  });

  test.each(["", "https://m.example", "*.example.com", "a b"])("%j is no prefix", (to) => {
    expect(specProblems(sampleProvider("demo", mirrors(["a.example", to])))).toMatchObject([
      { origin: { path: ["spec", "imageMirrors", 0, "to"] }, detail: expect.stringContaining("not the start of") },
    ]);
  });
});

describe("the images that clusterctl's overrides miss", () => {
  const images = { all: { repository: "m.example/capi" } };
  const release = [deployment("d", { image: "someone/gadget:v1" }), deployment("e"), job("example.com/team/setup:v1")];

  test.each([{ images }, { variables: { images: JSON.stringify(images) } }])("are named, with %j", (options) => {
    expect(checked(release, {}, options).warnings).toEqual([
      expect.stringMatching(/^image-not-mirrored: .*someone\/gadget:v1.*images that name their registry/),
      expect.stringMatching(/^image-not-mirrored: .*example.com\/team\/setup:v1 \("main" of Job\/a\)/),
    ]);
  });

  test("are not named once imageMirrors reaches them", () => {
    const spec = mirrors(["docker.io/someone", "m.example/capi"], ["example.com/team", "m.example/capi"]);
    const result = checked(release, spec, { images });
    expect([pulled(result), result.diagnostics]).toEqual([
      ["gadget", "manager", "setup"].map((name) => `m.example/capi/${name}:v1`),
      [],
    ]);
  });

  test("do not count when the overrides are for another provider", () => {
    expect(checked(release, {}, { images: { "cluster-api": images.all } }).warnings).toEqual([]);
  });
});
