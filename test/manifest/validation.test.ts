import { formatPath } from "../../src/manifest/path.js";
import { validate } from "../../src/manifest/validation/validate.js";
import { INVALID, VALID } from "../support/verdicts.js";

test.each(INVALID)("$title is refused at $field", ({ object, field }) => {
  expect(validate(object).map(({ path }) => formatPath(path))).toEqual([field]);
});

test.each(VALID)("$title is accepted", ({ object }) => expect(validate(object)).toEqual([]));

test("a deletionTimestamp that is no time is refused in a built-in kind, and ignored in a custom one", () => {
  const metadata = { name: "a", deletionTimestamp: "soon" };
  expect(validate({ apiVersion: "v1", kind: "ConfigMap", metadata })).toHaveLength(1);
  expect(validate({ apiVersion: "example.com/v1", kind: "Widget", metadata })).toEqual([]);
});
