import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const PACKAGE_FOLDER = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;
const LEGAL_FILE = /^(?:licen[cs]e|copying|notice|copyrightnotice)/i;

function noticeOf(folder) {
  const { name, version, license, author } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const files = readdirSync(folder).filter((file) => LEGAL_FILE.test(file));
  const texts = files.map((file) => readFileSync(join(folder, file), "utf8").trim());
  if (texts.length === 0 && !license) throw new Error(`${name} states no licence, so it cannot be bundled`);
  if (texts.length === 0)
    texts.push(`The package has no licence file. Its author: ${author?.name ?? author ?? "not stated"}`);
  return [`${name} ${version} (${license ?? "see below"})`, ...texts].join("\n\n");
}

/** Writes the licence of every package that one of `inputs` belongs to. */
export function writeLicences(inputs, outfile) {
  const folders = new Set(inputs.flatMap((path) => PACKAGE_FOLDER.exec(path) ?? []));
  const notices = new Set([...folders].map(noticeOf).sort());
  writeFileSync(outfile, `${[...notices].join(`\n\n${"=".repeat(80)}\n\n`)}\n`);
}
