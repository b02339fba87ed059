import { createProgram } from "../../src/cli/program.js";

export function commandReference(): string {
  const program = createProgram();
  const sections = [program, ...program.commands].map((command) => {
    let help = "";
    command
      .configureHelp({ helpWidth: 120 })
      .configureOutput({ writeOut: (text) => (help += text) })
      .outputHelp();
    return `## ${command.name()}\n\n\`\`\`text\n${help.trimEnd()}\n\`\`\`\n`;
  });
  return `# Commands

The executable is installed as \`provider-operator\` and as \`kubectl-provider\`, so \`kubectl provider lint\` works too.
Results go to standard output, warnings and logs to standard error. The exit code is 0 on success and 1 on failure;
\`diff\` follows \`kubectl diff\`. \`render\`, \`patch\` and \`make-patch\` print Secrets as they are; the rest mask them.

\`run\`, \`init\`, \`migrate\`, \`status\` and \`delete\` contact a cluster, and so do a plain \`diff\` and a \`plan\` without \`-f\`.
For the others, the files of \`-f\` must also hold the Secrets and ConfigMaps that the Providers name, and releases come
from \`--releases\` or from each Provider's [source](sources.md).

${sections.join("\n")}`;
}
