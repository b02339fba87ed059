import type { Variables } from "../../api/provider.js";
import { InputError } from "../../util/errors.js";
import { fileTooLarge, MAX_FILE_BYTES } from "../../manifest/limits.js";
import { lineAt } from "../../util/text.js";
import { VARIABLE_FUNCTIONS } from "./functions.js";
import { FormReader, type VariableForm } from "./syntax.js";

/** Where a form's value stands in the substituted text. */
export interface Span {
  name: string;
  start: number;
  end: number;
  /** False when the variable is unset or empty, so that any text came from the file. */
  isSet: boolean;
  /** Whether this variable, or one inside its form, is set. */
  isSecret: boolean;
}

const ALWAYS_SET = ["images", "providers"];

/** Substitutes one text after another, and gathers what is missing from all of them. */
export class Substitution {
  private readonly seen = new Set(ALWAYS_SET);
  private readonly missing: string[] = [];
  /** Every text that was made from a variable's value, such as its upper case. */
  readonly derived = new Set<string>();
  private valuesUsed = 0;

  constructor(private readonly variables: Variables) {}

  apply(source: string): { text: string; spans: Span[] } {
    const input = source.replace(/\$\{\s*([\w$]+)\s*\}/g, "$${$1}");
    const spans: Span[] = [];
    const start = /\$[${]|\0/g;
    let [text, at] = ["", 0];
    for (let match = start.exec(input); match; match = start.exec(input)) {
      text += input.slice(at, match.index);
      if (match[0] === "$$") {
        [text, at] = [`${text}$`, start.lastIndex];
        continue;
      }
      const reader = new FormReader(input, match.index);
      try {
        if (match[0] === "\0") throw new InputError("the text holds a NUL byte");
        const form = reader.form();
        const usedBefore = this.valuesUsed;
        const value = this.evaluate(form);
        this.noteUse(form);
        spans.push({
          name: form.name,
          start: text.length,
          end: text.length + value.length,
          isSet: Boolean(this.variables.get(form.name)),
          isSecret: this.valuesUsed > usedBefore,
        });
        text += value;
      } catch (error) {
        throw error instanceof InputError
          ? new InputError(`line ${lineAt(input, match.index)}: ${error.message}`)
          : error;
      }
      if (text.length > MAX_FILE_BYTES) throw fileTooLarge("after variable substitution");
      at = start.lastIndex = reader.at;
    }
    return { text: text + input.slice(at), spans };
  }

  checkNoneMissing(): void {
    if (this.missing.length === 0) return;
    const [noun, them] = this.missing.length === 1 ? ["variable", "it"] : ["variables", "them"];
    throw new InputError(
      `no value for ${noun} ${this.missing.toSorted().join(", ")}; add ${them} to the Secret that spec.configSecret names`,
    );
  }

  /** As in clusterctl, only a name's first use counts, and any argument excuses it. */
  private noteUse({ name, args }: VariableForm): void {
    if (!this.seen.has(name) && !this.variables.has(name) && args.length === 0) this.missing.push(name);
    this.seen.add(name);
  }

  private evaluate({ name, operator, args }: VariableForm): string {
    const value = this.variables.get(name) ?? "";
    if (value.includes("\ufffd"))
      throw new InputError(`variable ${name} is not text; a Secret takes base64 under data, and text under stringData`);
    const texts = args.map((parts) =>
      parts.map((part) => (typeof part === "string" ? part : this.evaluate(part))).join(""),
    );
    if (operator === "//" && value.length * (texts[1]?.length ?? 0) > MAX_FILE_BYTES)
      throw fileTooLarge("after variable substitution");
    const result = VARIABLE_FUNCTIONS[operator]?.(value, ...texts) ?? value;
    if (!value) return result;
    this.derived.add(result);
    this.valuesUsed++;
    return result;
  }
}

/** For URLs in clusterctl.yaml, where an unset variable is empty. */
export function expandFromEnvironment(text: string): string {
  return new Substitution(new Map(Object.entries(process.env as Record<string, string>))).apply(text).text;
}
