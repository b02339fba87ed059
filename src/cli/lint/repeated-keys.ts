import { getAt } from "../../manifest/path.js";
import { lineAt } from "../../util/text.js";
import { locateValues } from "../../manifest/yaml/locate.js";
import { documentsOf, YamlError, type YamlDocument } from "../../manifest/yaml/read.js";
import type { ManifestFile } from "../input/manifest-files.js";
import type { Finding } from "./finding.js";
import { lineInString } from "./positions.js";

interface Repeat {
  key: string;
  line: number;
}

/** Of a key that is given twice, Kubernetes keeps the last. So a forgotten `- ` or `---` loses a whole entry or object without a word. */
export function repeatedKeys({ name, text, documents }: ManifestFile): Finding[] {
  return repeatsIn(text, documents).map(({ key, line }) => ({
    file: name,
    line,
    severity: "warning",
    code: "repeated",
    message: `${JSON.stringify(key)} is given twice, and only this one counts; join the two, or add the missing "- " or "---"`,
  }));
}

function repeatsIn(text: string, documents: readonly YamlDocument[]): Repeat[] {
  return documents.flatMap((document) => {
    const siblings: Set<unknown>[] = [];
    return locateValues(document).flatMap(({ path, offset }): Repeat[] => {
      const key = path.at(-1);
      if (key === undefined) return [];
      siblings.length = path.length;
      const earlier = (siblings[path.length - 1] ??= new Set());
      const repeats = earlier.has(key) && key !== "<<" ? [{ key: String(key), line: lineAt(text, offset) }] : [];
      earlier.add(key);
      const value = getAt(document.value, path);
      const isPatchText =
        typeof value === "string" && /patch/i.test(path.findLast((one) => typeof one === "string") ?? "");
      const inner = isPatchText ? repeatsInPatch(value) : [];
      return [
        ...repeats,
        ...inner.map((one) => ({ ...one, line: lineInString(text, lineAt(text, offset), one.line) })),
      ];
    });
  });
}

/** A patch that does not parse gets its error from the patch engine. */
function repeatsInPatch(text: string): Repeat[] {
  try {
    return repeatsIn(text, [...documentsOf(text)]);
  } catch (error) {
    if (error instanceof YamlError) return [];
    throw error;
  }
}
