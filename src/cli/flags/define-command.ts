import { setFlagsFromString } from "node:v8";
import type { Command } from "commander";

export const EXECUTABLE_NAME = "provider-operator";

/** A command resolves to its exit code. It gets the global flags, and those that are declared for it. */
type Handler = (flags: never, args: string[]) => Promise<number>;

export interface CommandDefinition {
  /** The name and the arguments, such as `patch <manifests...>`. */
  usage: string;
  description: string;
  /** Imports the command only when it runs, so that no command pays for the imports of the others. */
  load: () => Promise<{ default: Handler }>;
  /** The words after the command's name. */
  examples: string[];
}

/** Adds a command to the program, and returns it so that its flags can be declared. */
export function defineCommand(program: Command, { usage, description, load, examples }: CommandDefinition): Command {
  const command = program.command(usage).description(description);
  const lines = examples.map((example) => `  ${EXECUTABLE_NAME} ${command.name()} ${example}`);
  return command.addHelpText("after", `\nExamples:\n${lines.join("\n")}`).action(async () => {
    const { default: handle } = await load();
    // V8's optimizer would spend a fifth of all CPU time on inlining that does not pay back.
    setFlagsFromString("--max-inlined-bytecode-size-cumulative=100");
    process.exitCode = await handle(command.optsWithGlobals<never>(), command.args);
  });
}
