import type { References, Variables } from "../../api/provider.js";
import { InputError } from "../../util/errors.js";
import { COMMAND_LIMITS, countUpTo, fileTooLarge, tooMany } from "../../manifest/limits.js";
import { lineAt } from "../../util/text.js";
import { VARIABLE_FUNCTIONS } from "./functions.js";
import { VariableList } from "./list.js";
import { placeholderFor } from "./placeholders.js";
import { stretchesOf, type Piece } from "./pieces.js";
import type { Span, Substituted, ValueOrigin } from "./spans.js";
import { atLineOf, isDefaultOperator, tokensIn, withoutLegacySpaces, type Token, type VariableForm } from "./syntax.js";
import { spend } from "../../util/work.js";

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
  private uses = 0;
  /** The length of all that forms have made, nested ones included. */
  private made = 0;
  /** The text at hand: the values that only it sees, which win over all others, and its name if it is a policy's. */
  private file: { given?: Variables; title?: string } = {};

  constructor(
    private readonly secrets: Variables,
    private readonly options: Pick<References, "publicVariables" | "placeholders" | "placeholdersForMissing"> = {},
    private readonly limits = COMMAND_LIMITS,
  ) {}

  apply(source: string): Substituted {
    const input = this.admit(source);
    return this.fill(input, 0, input.length, [...tokensIn(input)]);
  }

  /** The same text in pieces, so that only the documents that use variables are ever copied. */
  applyInPieces(source: string, given?: Variables, title?: string): Piece[] {
    const input = this.admit(source);
    this.file = { given, title };
    return stretchesOf(input, [...tokensIn(input)]).map(({ start, end, tokens }) => ({
      ...this.fill(input, start, end, tokens),
      linesBefore: () => lineAt(input, start) - 1,
    }));
  }

  checkNoneMissing(): void {
    if (this.missing.size === 0) return;
    const [noun, them] = this.missing.size === 1 ? ["variable", "it"] : ["variables", "them"];
    throw new InputError(
      `no value for ${noun} ${[...this.missing].sort().join(", ")}; add ${them} to the Secret that spec.configSecret names, or to spec.variables`,
    );
  }

  private admit(source: string): string {
    this.file = {};
    const { bytes, variableUses } = this.limits;
    if (source.length > bytes) throw fileTooLarge("", bytes);
    this.uses += countUpTo(variableUses, /\$[${]/, source);
    if (this.uses > variableUses) throw tooMany("uses of variables", variableUses);
    return withoutLegacySpaces(source);
  }

  private fill(input: string, from: number, to: number, tokens: readonly Token[]): Substituted {
    const spans: Span[] = [];
    let text = "";
    let at = from;
    for (const { form, start, end } of tokens) {
      text += input.slice(at, start);
      at = end;
      if (!form) {
        text += "$";
        continue;
      }
      this.noteUse(form);
      const sources = new Set<Source>();
      const value = atLineOf(input, start, () => this.evaluate(form, sources));
      const origin = this.originOf(form.name, sources);
      spans.push({ origin, start: text.length, end: text.length + value.length, isValueOnly: this.isValueOnly(form) });
      text += value;
    }
    text += input.slice(at, to);
    this.checkLength(text.length);
    return { text, spans };
  }

  private valueOf(name: string): string | undefined {
    return this.file.given?.get(name) ?? this.secrets.get(name) ?? this.options.publicVariables?.get(name);
  }

  private isUnknown(name: string): boolean {
    if (this.file.given?.has(name)) return false;
    return this.unknown.has(name) || Boolean(this.options.placeholders?.has(name));
  }

  private isValueOnly({ name, operator, args }: VariableForm): boolean {
    if (this.isUnknown(name)) return false;
    if (this.valueOf(name)) return !operator.startsWith("/") && operator !== "length";
    const [fallback, ...more] = args.flat();
    return (
      isDefaultOperator(operator) && typeof fallback === "object" && more.length === 0 && this.isValueOnly(fallback)
    );
  }

  private checkLength(length: number): void {
    if (length > this.limits.bytes) throw fileTooLarge("after variable substitution", this.limits.bytes);
  }

  private originOf(name: string, sources: ReadonlySet<Source>): ValueOrigin {
    return {
      name,
      ...(this.file.given?.has(name) && { isGiven: true }),
      isSet: this.isUnknown(name) || Boolean(this.valueOf(name)),
      isSecret: sources.has("secret"),
      isPublic: sources.has("public") && sources.size === 1,
      isPlaceholder: sources.has("placeholder"),
    };
  }

  private noteUse(form: VariableForm): void {
    const { name } = form;
    if (!this.list.add(form, this.file.given).required || this.valueOf(name) !== undefined || this.isUnknown(name))
      return;
    if (this.options.placeholdersForMissing) this.unknown.add(name);
    else if (!this.missing.has(name)) this.missing.add(this.file.title ? `${name} (in ${this.file.title})` : name);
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
    if (operator === "//") this.checkLength(value.length * (texts[1]?.length ?? 0));
    spend(/^[/%]/.test(operator) ? 2 * value.length : value.length / 16);
    const result = VARIABLE_FUNCTIONS[operator]?.(value, ...texts) ?? value;
    if (!value) return result;
    this.made += result.length;
    this.checkLength(this.made);
    const isSecret = this.secrets.has(name) && !this.file.given?.has(name);
    sources.add(isSecret ? "secret" : "public");
    if (isSecret) this.derived.add(result);
    return result;
  }
}

/** For URLs in clusterctl.yaml, where an unset variable is empty. */
export function expandFromEnvironment(text: string): string {
  return new Substitution(new Map(Object.entries(process.env as Record<string, string>))).apply(text).text;
}
