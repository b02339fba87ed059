import { deployment } from "../../scripts/testbed/sample.js";
import { diffObjects } from "../../src/diff/format.js";
import { Mask } from "../../src/diff/mask.js";

const SECRET = 'hunter2&Zq<9> "x"\\é\'+%41/\u0007😀?tail77';
const hex = (character, width) => character.codePointAt(0).toString(16).padStart(width, "0");

const json = (text) => JSON.stringify(text).slice(1, -1);
const goJson = (text) => json(text).replace(/[<>&]/g, (one) => `\\u${hex(one, 4)}`);
const goQuote = (text) => json(text).replaceAll("\\u0007", "\\a");
const query = (text) => new URLSearchParams({ "": text }).toString().slice(1);
const base64 = (text) => Buffer.from(text).toString("base64");

test.each(
  Object.entries({
    "as it is": (text) => text,
    "in JSON": json,
    "in Go's JSON": goJson,
    "in Python's JSON": (text) => json(text).replace(/[^ -~]/g, (one) => `\\u${hex(one, 4)}`),
    "in Go's %q": goQuote,
    "in Go's %+q": (text) => goQuote(text).replace("é", "\\u00e9").replace("😀", "\\U0001f600"),
    "in JSON inside %q": (text) => goQuote(goJson(text)),
    "in a URL": encodeURI,
    "in a path segment": encodeURIComponent,
    "in a query": query,
    "in lower-case percent escapes": (text) => query(text).replace(/%[\dA-F]{2}/g, (one) => one.toLowerCase()),
    "in a query inside JSON": (text) => goJson(encodeURI(text)),
    "in HTML": (text) =>
      text.replace(/[&<>"']/g, (one) => ({ "&": "&amp;", "<": "&lt;" })[one] ?? `&#${one.charCodeAt(0)};`),
    "in YAML's single quotes": (text) => text.replaceAll("'", "''"),
    "in base64": base64,
    "in base64, one byte in": (text) => base64(`a${text}!`),
    "in base64, two bytes in": (text) => base64(`user:${text}`),
    "in base64 for URLs": (text) => Buffer.from(`a${text}`).toString("base64url"),
    "in base64 of Go's JSON": (text) => base64(`{"a":"${goJson(text)}"}`),
    "in base64 inside a query": (text) => query(base64(text)),
  }),
)("a secret is hidden %s", (_, spell) => {
  const { redact } = new Mask().addSecrets([SECRET]);
  expect(redact(`a\\nb%20c: "${spell(SECRET)}" and "${spell(SECRET)}".`)).toBe('a\\nb%20c: "***" and "***".');
});

test("a line of a secret file is hidden, also when the file was given as base64", () => {
  const { redact } = new Mask().addSecrets([base64("[default]\nsecret_key = made<up>key\n")]);
  expect(redact(goJson("bad key made<up>key"))).toBe("bad key ***");
});

test("secrets that overlap leave no part of either", () => {
  expect(new Mask().addSecrets(["made-up-one", "one-more"]).redact("<made-up-one-more>")).toBe("<***>");
});

test("text without a secret stays as it is", () => {
  const text = 'GET /a%2Fb?c=d+e: "x\\u0026y" &amp; aGVsbG8=';
  expect(new Mask().addSecrets([SECRET, "true", "42"]).redact(`${text} true 42`)).toBe(`${text} true 42`);
});

describe("old values that no mask knows", () => {
  const old = deployment("a", {
    workingDir: "/old",
    args: ["--leader-elect", "--token=made-up", "--profiling"],
    env: [{ name: "PASSWORD", value: "made-up" }],
  });
  const removed = (before, after, isAdoption) =>
    diffObjects(before, after, { isAdoption }).lines.flatMap(
      (line) => /^- .*?\.(\w+\S*: .*)/.exec(line)?.[1].replace(/^.*manager\]\./, "") ?? [],
    );

  test("are hidden in an adoption, where the field takes any text", () => {
    expect(removed(old, deployment("a"), true)).toEqual([
      "args[1]: --token=***",
      "args[2]: --profiling",
      "workingDir: /old",
      "env[0].name: PASSWORD",
      'env[0].value: "***"',
    ]);
    const custom = (spec) => ({ apiVersion: "example.com/v1", kind: "Login", metadata: { name: "a" }, spec });
    expect(removed(custom({ user: "made-up" }), custom({}), true)).toEqual(['user: "***"']);
  });

  test("are shown otherwise", () => {
    expect(removed(old, deployment("a"), false)).toContain("env[0].value: made-up");
  });
});
