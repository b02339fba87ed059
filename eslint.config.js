import js from "@eslint/js";
import globals from "globals";
import tseslint from "typescript-eslint";

const LIBRARY = ["manifest", "diff", "patch", "api", "render", "kube", "source", "apply"];

// Every folder may also import util.
const mayImport = {
  util: [],
  manifest: [],
  diff: ["manifest"],
  patch: ["manifest", "diff"],
  api: ["manifest", "patch"],
  render: ["manifest", "diff", "patch", "api"],
  kube: ["manifest"],
  source: ["manifest", "diff", "api", "kube"],
  apply: ["manifest", "diff", "kube"],
  engine: LIBRARY,
  review: [...LIBRARY, "engine"],
  install: [...LIBRARY, "engine", "review"],
  controller: [...LIBRARY, "engine", "install"],
  operator: [...LIBRARY, "engine", "install", "controller"],
  cli: [...LIBRARY, "engine", "review", "install"],
};

const boundaries = Object.entries(mayImport).map(([folder, allowed]) => {
  const barred = Object.keys(mayImport).filter((other) => ![folder, "util", ...allowed].includes(other));
  const patterns = [
    { regex: `^(\\.\\./)+(${[...barred, "index\\.js"].join("|")})(/|$)`, message: "See docs/architecture.md." },
    ...(folder === "kube" ? [] : [{ regex: "^@kubernetes/client-node", message: "Only src/kube may import it." }]),
  ];
  return { files: [`src/${folder}/**/*.ts`], rules: { "no-restricted-imports": ["error", { patterns }] } };
});

export default tseslint.config(
  { ignores: ["dist", ".tools"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["test/**"], extends: [tseslint.configs.recommended], languageOptions: { globals: globals.jest } },
  {
    files: ["src/**/*.ts", "scripts/**/*.ts", "bench/**/*.ts"],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-non-null-assertion": "error",
      "max-depth": ["error", 4],
    },
  },
  { files: ["**/*.ts"], rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }] } },
  ...boundaries,
  // The one command that starts the operator.
  { files: ["src/cli/commands/run*.ts"], rules: { "no-restricted-imports": "off" } },
);
