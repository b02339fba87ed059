import { formatPath } from "../../src/manifest/path.js";
import { validate } from "../../src/manifest/validation/validate.js";
import { INVALID, VALID } from "../support/verdicts.js";

test.each(INVALID)("$title is refused at $field", ({ object, field }) => {
  expect(validate(object).map(({ path }) => formatPath(path))).toEqual([field]);
});

test.each(VALID)("$title is accepted", ({ object }) => expect(validate(object)).toEqual([]));
