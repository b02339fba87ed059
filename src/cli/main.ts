#!/usr/bin/env node
import { CommanderError } from "commander";
import { messageOf } from "../util/errors.js";
import { createProgram } from "./program.js";

// A reader such as `head` may close the pipe. That is no failure.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
}

const program = createProgram();
program.parseAsync().catch((error: unknown) => {
  // `diff` keeps 1 for "different", as kubectl does.
  const failure = program.args[0] === "diff" ? 2 : 1;
  if (!(error instanceof CommanderError)) process.stderr.write(`error: ${messageOf(error)}\n`);
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : failure;
});
