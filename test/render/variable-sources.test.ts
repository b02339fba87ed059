import { readComponents } from "../../src/render/components.js";
import { listVariables } from "../../src/render/variables/list.js";
import { hasPlaceholder } from "../../src/render/variables/placeholders.js";
import { finish } from "../../src/util/work.js";

const mapOf = (values = {}) => new Map(Object.entries(values));

function read(text, { secret, open, ...rest } = {}) {
  const references = { variables: mapOf(secret), publicVariables: mapOf(open), ...rest, additionalManifests: "" };
  const components = finish(readComponents(text, references));
  return { ...components, ...components.items[0], listed: components.variables };
}

const configMap = (data) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  ${data}\n`;

describe("spec.variables", () => {
  test("fill the release, and are no secret", () => {
    const { object, variables, derivedSecrets } = read(configMap("a: ${REGION^^}"), { open: { REGION: "eu-west" } });
    expect(object.data).toEqual({ a: "EU-WEST" });
    expect(variables).toMatchObject([{ name: "REGION", isSet: true, isSecret: false, isPublic: true }]);
    expect(derivedSecrets).toEqual([]);
  });

  test.each(["hidden", ""])("lose to the config Secret's %j", (value) => {
    const { object, variables } = read(configMap("a: x${A}"), { secret: { A: value }, open: { A: "shown" } });
    expect(object.data.a).toBe(`x${value}`);
    expect(variables[0].isPublic).toBe(false);
  });

  test("are secret once a secret is worked into them", () => {
    const { variables } = read(configMap("a: ${A/x/${B}}"), { open: { A: "x-y" }, secret: { B: "hidden" } });
    expect(variables).toMatchObject([{ isSecret: true, isPublic: false }]);
  });
});

describe("placeholders", () => {
  test("stand for what has neither a value nor a default", () => {
    const text = configMap("a: ${API_KEY} ${LEVEL:=2} ${REGION} ${API_KEY:=none}");
    const { object, placeholders, derivedSecrets } = read(text, {
      open: { REGION: "eu" },
      placeholdersForMissing: true,
    });
    expect(object.data.a).toBe("placeholder-api-key 2 eu placeholder-api-key");
    expect(placeholders).toEqual(["API_KEY"]);
    expect(derivedSecrets).toEqual([]);
  });

  test("stand for the named variables, whatever their defaults and values", () => {
    const options = { secret: { A: "ENC[x]" }, open: { A: "shown" }, placeholders: new Set(["A"]) };
    const { object, variables } = read(configMap("a: ${A:=2}"), options);
    expect(object.data.a).toBe("placeholder-a");
    expect(variables).toMatchObject([{ isSet: true, isPlaceholder: true, isSecret: false }]);
    expect(() => read(configMap("a: ${B}"), options)).toThrow("no value for variable B;");
  });

  test("are base64 in the data of a Secret", () => {
    const text = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata:\n  key: ${KEY}\n";
    const { data } = read(text, { placeholdersForMissing: true }).object;
    expect(data.key).toBe(Buffer.from("placeholder-key").toString("base64"));
    expect(hasPlaceholder(data.key)).toBe(true);
  });

  test("take the type of their field", () => {
    const text =
      "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec:\n  replicas: ${N}\n  paused: ${P}\n";
    expect(read(text, { placeholdersForMissing: true }).object.spec).toEqual({ replicas: 1, paused: false });
  });

  test("keep the key that a replaced prefix writes", () => {
    const { object } = read(configMap("${ROLE/#arn/role-arn: arn}"), { placeholders: new Set(["ROLE"]) });
    expect(object.data).toEqual({ "role-arn": "arn-placeholder-role" });
  });
});

test("a release's variables are listed with their defaults", () => {
  expect(read(configMap("a: ${A:=x}")).listed).toEqual([{ name: "A", required: false, default: "x" }]);
  expect(listVariables("${B} $${ESCAPED} ${A:=x-${NESTED}} ${B:=late}", "${ C } ${A} ${D/a/b}")).toEqual([
    { name: "A", required: false, default: "x-${NESTED}" },
    { name: "B", required: true, default: "late" },
    { name: "C", required: true },
    { name: "D", required: false },
    { name: "NESTED", required: false },
  ]);
});
