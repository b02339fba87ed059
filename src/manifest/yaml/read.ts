import { InputError } from "../../util/errors.js";
import type { Json } from "../json.js";
import { Budget } from "../budget.js";
import { tooDeep } from "../limits.js";
import { lineAt } from "../../util/text.js";
import { readBlockYaml, type Scalars } from "./block.js";
import { Composer } from "./compose.js";
import { detach } from "./detach.js";
import { eventsOf, isAbout, YamlSyntaxError } from "./events.js";
import { spend } from "../../util/work.js";

/** The message never quotes the input, which may hold a secret. */
export class YamlError extends InputError {
  constructor(
    readonly line: number,
    readonly reason: string,
  ) {
    super(`line ${line}: ${reason}`);
  }
}

/** What copying from a web page brings along. The parser's own message would point at something else. */
const PASTING_MISTAKES: [RegExp, string][] = [
  [/^```/m, "this line is a Markdown code fence; remove it"],
  [/^ *(?:- )?(?:[\w./-]+:|-)?\u00a0/m, "this line has a no-break space (U+00A0) where a plain space is needed"],
];

const STARTS_AS_JSON = /^\ufeff?(?:---\s)?\s*(?:\/[/*].*\n[^[{]*)?[[{][\s[{]*(?:"|\/[/*])/;
/** A value such as //host/share or a glob is no comment. */
const STRING_OR_COMMENT = /"[^"\\]*(?:\\.[^"\\]*)*"|'[^']*'|\s#.*|(?<=^|[\s,[\]{}"\d])(?:\/[/*](?=\s)|(?<!: *)\/[/*])/g;

/** A stretch of a file that parses on its own. */
export interface Chunk {
  source: string;
  /** Where `source` starts in the file. */
  offset: number;
}

export interface YamlDocument extends Chunk {
  value: Json;
}

/** The documents of a YAML or JSON file, one at a time, without the empty ones. */
export function* documentsOf(text: string, budget = new Budget()): Generator<YamlDocument> {
  budget.spendOnText(text);
  const scalars: Scalars = new Map();
  for (const chunk of splitAtMarkers(text)) {
    for (const part of splitJsonStream(chunk)) {
      budget.startDocument(part.source);
      spend(200);
      const quick = readBlockYaml(part.source, readFully, scalars);
      for (const value of quick === undefined ? compose(part, text, budget) : [quick])
        if (value !== null) yield { ...part, value };
    }
  }
}

export function readDocuments(text: string): Json[] {
  return Array.from(documentsOf(text), (document) => document.value);
}

/** The single document of a file, or null when it is empty. */
export function readDocument(text: string): Json {
  const documents = readDocuments(text);
  if (documents.length > 1) throw new InputError(`holds ${documents.length} YAML documents, where one is expected`);
  return documents[0] ?? null;
}

/** One document, by the full parser alone. */
export function readFully(source: string): Json {
  return compose({ source, offset: 0 }, source, new Budget())[0] ?? null;
}

function compose({ source, offset }: Chunk, file: string, budget: Budget): Json[] {
  const errorAt = (at: number, reason: string): YamlError => new YamlError(lineAt(file, offset + at), reason);
  spend(2500);
  const comment = jsonCommentIn(source);
  if (comment !== undefined) throw errorAt(comment, "JSON has no comments; remove this // or /* comment, or use #");
  let composer: Composer | undefined;
  try {
    const own = source === file ? source : detach(source);
    composer = new Composer(own, eventsOf(own), budget);
    return composer.documents();
  } catch (error) {
    if (error instanceof InputError) throw errorAt(composer?.offset ?? 0, error.message);
    if (!(error instanceof YamlSyntaxError)) throw error;
    if (isAbout(error, "depth")) throw errorAt(error.offset, tooDeep().message);
    for (const [pattern, cause] of PASTING_MISTAKES) {
      const at = source.search(pattern);
      if (at !== -1) throw errorAt(at, `invalid YAML: ${cause}`);
    }
    // Only about tags does the parser quote its input.
    const reason = /\btag\b/.test(error.reason) ? "a tag is malformed; quote text that starts with !" : error.reason;
    throw errorAt(Math.min(error.offset, source.trimEnd().length), `invalid YAML: ${reason}`);
  }
}

/** YAML would read such a comment as part of the next key or of the last value, often without an error. */
function jsonCommentIn(source: string): number | undefined {
  if (!STARTS_AS_JSON.test(source.slice(0, 4096))) return undefined;
  for (const { 0: token, index } of source.matchAll(STRING_OR_COMMENT)) if (token.startsWith("/")) return index;
  return undefined;
}

/** Parsing document by document bounds memory, and lets a caller pause in between. */
export function* splitAtMarkers(text: string): Generator<Chunk> {
  let offset = 0;
  // A byte order mark stands on either side of a marker where files were joined.
  for (const { index } of text.matchAll(/\n(?=\ufeff?(?:---|\.\.\.)(?:\s|$)|\ufeff(?<=(?:^|\n)---\s*\n\ufeff))/g)) {
    const source = text.slice(offset, index + 1);
    // A %YAML directive belongs to the document after it.
    if (/^\ufeff?(?:\s|#.*\n|\.\.\.)*%/.test(source.slice(0, 200)) && !source.includes("\n---")) continue;
    yield { source, offset };
    offset = index + 1;
  }
  yield { source: text.slice(offset), offset };
}

/** `jq` and `kubectl` print JSON objects back to back, with no marker between them. */
function* splitJsonStream({ source, offset }: Chunk): Generator<Chunk> {
  let start = 0;
  if (/^\s*\{\s*"/.test(source)) {
    let depth = 0;
    for (const { 0: token, index } of source.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|\{|\}(?:\s*(?=\{))?/g)) {
      if (token === "{") depth++;
      if (!token.startsWith("}") || --depth !== 0 || source[index + token.length] !== "{") continue;
      yield { source: source.slice(start, index + 1), offset: offset + start };
      start = index + token.length;
    }
  }
  yield { source: source.slice(start), offset: offset + start };
}
