// Builds the executable into dist/cli, with every library in it, so that it runs without node_modules.
import { rmSync } from "node:fs";
import { basename } from "node:path";
import { buildChunks, OUTPUT } from "./bundle/chunks.js";
import { writeCodeCaches } from "./bundle/code-cache.js";
import { writeLicences } from "./bundle/licences.js";

rmSync(OUTPUT, { recursive: true, force: true });
const { chunks, inputs } = await buildChunks();
writeLicences(inputs, `${OUTPUT}/THIRD_PARTY_LICENSES.txt`);
// A cache is twice the size of its chunk, so there is none for what a usual start does not load.
writeCodeCaches(chunks.filter((chunk) => !/^(?:deferred-|kubernetes-|selfsigned|socks-)/.test(basename(chunk))));
