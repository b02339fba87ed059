import { createHash } from "node:crypto";
import fc from "fast-check";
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

describe("a secret that was cut or wrapped", () => {
  const key = (seed, length) => createHash("shake256", { outputLength: length }).update(`${seed}`).digest("base64");
  const file = (seed) => `[default]\naws_secret_access_key = ${key(seed, 30)}\ntoken = ${key(seed + 1, 150)}\n`;
  const wrap = (text, width, glue) => text.match(new RegExp(`.{1,${width}}`, "gs")).join(glue);

  test.each([
    ["its tail", 'se battery staple" is wrong', '***" is wrong'],
    ["its head", 'cannot use "correct ho', 'cannot use "***'],
    ["its head before dots", 'cannot use "correct ho..." here', 'cannot use "***..." here'],
    ["its tail in a longer message", "exit code 1: ery staple is wrong", "exit code 1: *** is wrong"],
    ["its middle", "rrect horse battery st", "***"],
    ["wrapped and indented", "bad: correct hor\n   se battery\r\n   staple!", "bad: ***!"],
  ])("%s", (_, text, expected) => {
    expect(new Mask().addSecrets(["correct horse battery staple"]).redact(text)).toBe(expected);
  });

  test("leaves no twelve characters in a row, wherever it is cut and however it is spelt", () => {
    const spellings = [(text) => text, base64, (text) => base64(`a${text}`), (text) => base64(`ab${text}`), query];
    const cases = fc.record({
      seed: fc.nat(),
      make: fc.constantFrom(
        (seed) => key(seed, 90),
        (seed) => base64(file(seed)),
      ),
      spell: fc.constantFrom(...spellings),
      from: fc.nat(60),
      dropped: fc.nat(40),
      width: fc.constantFrom(10, 64, 76, 1000),
      glue: fc.constantFrom("\n", "\r\n    ", "\\n", " "),
    });
    const property = fc.property(cases, ({ seed, make, spell, from, dropped, width, glue }) => {
      const spelt = spell(make(seed));
      const shown = new Mask()
        .addSecrets([make(seed)])
        .redact(wrap(spelt.slice(from, -dropped || undefined), width, glue));
      expect(shown.replaceAll(glue, "")).not.toMatch(/[^*]{12}/);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test("is hidden when it was given as base64 and is quoted decoded", () => {
    const { redact } = new Mask().addSecrets([base64(file(1))]);
    expect(redact(`${file(1).slice(50, -30)}`)).toBe("***");
  });

  test("does not take ordinary words with it", () => {
    const secrets = [
      "https://vcenter.example.com/sdk",
      "made-up-password",
      "kind: Deployment\nname: cluster.x-k8s.io/a",
    ];
    const text = "GET https://other.example.com/a: the password of a Deployment in cluster.x-k8s.io/v1beta2 is wrong";
    expect(new Mask().addSecrets(secrets).redact(text)).toBe(text);
  });

  test("hides the whole text where both repeat themselves too much to search", () => {
    expect(new Mask().addSecrets(["ab".repeat(100_000)]).redact(`x ${"ab".repeat(5000)} y`)).toBe("***");
  });
});

test("a rendered Secret's values are hidden from the same length as the config Secret's", () => {
  const mask = new Mask();
  mask.addSecretsIn([{ kind: "Secret", stringData: { pin: "4711", on: "true", id: "ab" } }]);
  expect(mask.redact("4711 true ab")).toBe("*** true ab");
});

test("a secret in the path of a changed field is hidden", () => {
  const map = (data) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" }, data });
  const mask = new Mask().addSecrets(["made-up"]);
  expect(diffObjects(map({}), map({ "made-up": "x" }), { mask }).lines[0]).toBe("+ data.***: x");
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
