import { runProgram } from "./program.js";

// A reader such as `head` may close the pipe. That is no failure.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
}

void runProgram(process.argv.slice(2));
