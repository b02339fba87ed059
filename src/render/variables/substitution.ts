import type { References, Variables } from "../../api/provider.js";
import { InputError } from "../../util/errors.js";
import { fileTooLarge, MAX_FILE_BYTES } from "../../manifest/limits.js";
import { VARIABLE_FUNCTIONS } from "./functions.js";
import { VariableList } from "./list.js";
import { placeholderFor } from "./placeholders.js";
import { atLineOf, tokensIn, withoutLegacySpaces, type VariableForm } from "./syntax.js";

/** Where the text of one `${...}` came from. */
export interface ValueOrigin {
  name: string;
  /** False when the variable is unset or empty, so that any text came from the file. */
  isSet: boolean;
  /** Whether this variable, or one inside its form, has a value from the config Secret. */
  isSecret: boolean;
  /** Whether values were used, and all of them came from `spec.variables`. */
  isPublic: boolean;
  /** Whether the text is a placeholder, so that no check may depend on it. */
  isPlaceholder: boolean;
}

/** Where a form's value stands in the substituted text. */
export interface Span {
  origin: ValueOrigin;
  start: number;
  end: number;
}

type Source = "secret" | "public" | "placeholder";

/** Substitutes one text after another, and gathers what is missing from all of them. */
export class Substitution {
  /** Every variable that the texts refer to. */
  readonly list = new VariableList();
  private readonly missing = new Set<string>();
  /** Every text that was made from a secret value, such as its upper case. */
  readonly derived = new Set<string>();
  /** The variables that were given a placeholder. */
  readonly unknown = new Set<string>();

  constructor(
    private readonly secrets: Variables,
    private readonly options: Pick<References, "publicVariables" | "placeholders" | "placeholdersForMissing"> = {},
  ) {}

  apply(source: string): { text: string; spans: Span[] } {
    const input = withoutLegacySpaces(source);
    const spans: Span[] = [];
    let text = "";
    let at = 0;
    for (const { form, start, end } of tokensIn(input)) {
      text += input.slice(at, start);
      at = end;
      if (!form) {
        text += "$";
        continue;
      }
      this.noteUse(form);
      const sources = new Set<Source>();
      const value = atLineOf(input, start, () => this.evaluate(form, sources));
      spans.push({ origin: this.originOf(form.name, sources), start: text.length, end: text.length + value.length });
      text += value;
      if (text.length > MAX_FILE_BYTES) throw fileTooLarge("after variable substitution");
    }
    return { text: text + input.slice(at), spans };
  }

  checkNoneMissing(): void {
    if (this.missing.size === 0) return;
    const [noun, them] = this.missing.size === 1 ? ["variable", "it"] : ["variables", "them"];
    throw new InputError(
      `no value for ${noun} ${[...this.missing].sort().join(", ")}; add ${them} to the Secret that spec.configSecret names, or to spec.variables`,
    );
  }

  private valueOf(name: string): string | undefined {
    return this.secrets.get(name) ?? this.options.publicVariables?.get(name);
  }

  private isUnknown(name: string): boolean {
    return this.unknown.has(name) || Boolean(this.options.placeholders?.has(name));
  }

  private originOf(name: string, sources: ReadonlySet<Source>): ValueOrigin {
    return {
      name,
      isSet: this.isUnknown(name) || Boolean(this.valueOf(name)),
      isSecret: sources.has("secret"),
      isPublic: sources.has("public") && sources.size === 1,
      isPlaceholder: sources.has("placeholder"),
    };
  }

  private noteUse(form: VariableForm): void {
    const { name } = form;
    if (!this.list.add(form).required || this.valueOf(name) !== undefined || this.isUnknown(name)) return;
    if (this.options.placeholdersForMissing) this.unknown.add(name);
    else this.missing.add(name);
  }

  /** Adds to `sources` where each value that it reads came from. */
  private evaluate({ name, operator, args }: VariableForm, sources: Set<Source>): string {
    const texts = args.map((parts) =>
      parts.map((part) => (typeof part === "string" ? part : this.evaluate(part, sources))).join(""),
    );
    if (this.isUnknown(name)) {
      this.unknown.add(name);
      sources.add("placeholder");
      return placeholderFor(name, operator, texts);
    }
    const value = this.valueOf(name) ?? "";
    if (value.includes("\ufffd"))
      throw new InputError(`variable ${name} is not text; a Secret takes base64 under data, and text under stringData`);
    if (operator === "//" && value.length * (texts[1]?.length ?? 0) > MAX_FILE_BYTES)
      throw fileTooLarge("after variable substitution");
    const result = VARIABLE_FUNCTIONS[operator]?.(value, ...texts) ?? value;
    if (!value) return result;
    sources.add(this.secrets.has(name) ? "secret" : "public");
    if (this.secrets.has(name)) this.derived.add(result);
    return result;
  }
}

/** For URLs in clusterctl.yaml, where an unset variable is empty. */
export function expandFromEnvironment(text: string): string {
  return new Substitution(new Map(Object.entries(process.env as Record<string, string>))).apply(text).text;
}
