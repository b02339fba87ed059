import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { spawnSync } from "node:child_process";
import { EXECUTABLE } from "../../scripts/testbed/operator.js";
import { ROOT } from "../../scripts/testbed/programs.js";

/**
 * The page as it would read with each command's real output. A YAML block that starts with `# NAME` is that file; an
 * indented one continues base.yaml as provider.yaml. Each `$` line of a console block is run in `folder`.
 */
export function withRealOutput(page, folder) {
  symlinkSync(join(ROOT, "examples"), join(folder, "examples"));
  const files = {};
  const functions = [`provider-operator() { "$NODE" "$EXECUTABLE" "$@"; }`];
  function save(text) {
    const name = /^# (\S+\.yaml)\n/.exec(text)?.[1];
    if (name) files[name] = text;
    else if (text.startsWith("  ")) files["provider.yaml"] = files["base.yaml"] + text;
    for (const [file, content] of Object.entries(files)) writeFileSync(join(folder, file), content);
    return text;
  }
  function run(line) {
    const command = line.slice("$ ".length);
    if (/^\w+\(\)/.test(command)) functions.push(command);
    const env = { PATH: process.env.PATH, NODE: process.execPath, EXECUTABLE, KUBECONFIG: "/nonexistent" };
    const script = ["exec 2>&1", ...functions, command].join("\n");
    // Without --norc, a bash whose input is a socket, as Node's pipes are, reads the user's own start-up file.
    return `${line}\n${spawnSync("bash", ["--norc", "-c", script], { cwd: folder, env, encoding: "utf8" }).stdout}`;
  }
  return page.replace(/^```(yaml|console)\n(.*?)^```$/gms, (_, language, text) => {
    const body =
      language === "yaml"
        ? save(text)
        : text
            .match(/^\$ .*/gm)
            .map(run)
            .join("");
    return `\`\`\`${language}\n${body}\`\`\``;
  });
}
