import { InputError } from "../../util/errors.js";
import { lineAt } from "../../util/text.js";
import { detach } from "../../manifest/yaml/detach.js";
import { MAX_DEPTH, tooDeep } from "../../manifest/limits.js";

/** `${name<operator><args>}`. Each argument is a run of text and nested forms. */
export interface VariableForm {
  name: string;
  operator: string;
  args: (string | VariableForm)[][];
  /** The form as the file has it. */
  source: string;
}

const SPACED_FORM = /\$\{(?![\w$]+\})\s*([\w$]+)\s*\}/y;
const NAME = /[\p{L}\p{Nd}_]+/uy;
const OPERATOR = /:[=\-?+]|=|:|[\^,]{1,2}|##?|%%?|\/[/#%]?/y;
const TEXT_TO_BRACE = /(?:[^}$]|\$(?!\{))+/y;
const TEXT_TO_COLON = /(?:[^:}$]|\$(?!\{))+/y;
const ESCAPED_TO_SLASH = /(?:\\[/\\]|\$\$|[^/$]|\$(?!\{))+/y;
const ESCAPED_TO_BRACE = /(?:\$\$|[^}$]|\$(?!\{))+/y;

/** A form, or else the `$$` that stands for one `$`, and where it is in the text. */
export interface Token {
  form: VariableForm | undefined;
  start: number;
  end: number;
}

/** clusterctl still reads `${ NAME }` as `${NAME}`. */
export function withoutLegacySpaces(text: string): string {
  for (let at = text.indexOf("${"); at !== -1; at = text.indexOf("${", at + 2)) {
    // indexOf passes over megabytes far faster than a pattern does, and most files have no such form.
    SPACED_FORM.lastIndex = at;
    if (SPACED_FORM.test(text)) return text.replace(new RegExp(SPACED_FORM, "g"), "$${$1}");
  }
  return text;
}

export function* tokensIn(text: string): Generator<Token> {
  const nul = text.indexOf("\0");
  if (nul !== -1) throw new InputError(`line ${lineAt(text, nul)}: the text holds a NUL byte`);
  for (let start = text.indexOf("$"); start !== -1;) {
    let end = start + 1;
    if (text[end] === "$") {
      yield { form: undefined, start, end: ++end };
    } else if (text[end] === "{") {
      const reader = new FormReader(text, start);
      const form = atLineOf(text, start, () => reader.form());
      end = reader.at;
      yield { form, start, end };
    }
    start = text.indexOf("$", end);
  }
}

/** Puts the line of `offset` in front of any InputError. Lines are counted only then, since that reads the whole text. */
export function atLineOf<T>(text: string, offset: number, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw error instanceof InputError ? new InputError(`line ${lineAt(text, offset)}: ${error.message}`) : error;
  }
}

export function isDefaultOperator(operator: string): boolean {
  return /^(?::.|=)$/.test(operator);
}

/** Reads one form, from its `${` at `at`. Afterwards `at` is just past its `}`. */
class FormReader {
  constructor(
    private readonly text: string,
    public at: number,
  ) {}

  form(depth = 0): VariableForm {
    if (depth > MAX_DEPTH) throw tooDeep();
    const start = this.at;
    this.at += 2;
    const isLength = this.take(/#/y) !== undefined;
    const name = this.take(NAME) ?? this.fail("a variable name");
    const operator = isLength ? "length" : (this.take(OPERATOR) ?? "");
    const args = this.args(operator, depth + 1);
    if (this.take(/\}/y) === undefined) this.fail(operator ? '"}"' : `"}" or an operator such as ":=" after ${name}`);
    return { name, operator, args, source: this.text.slice(start, this.at) };
  }

  private args(operator: string, depth: number): VariableForm["args"] {
    if (isDefaultOperator(operator)) return [this.word(depth)];
    if (/^[#%]/.test(operator)) return [this.argument(TEXT_TO_BRACE, depth)];
    if (operator === ":") {
      const offset = this.argument(TEXT_TO_COLON, depth);
      return this.take(/:+/y) === undefined ? [offset] : [offset, this.argument(TEXT_TO_BRACE, depth)];
    }
    if (!operator.startsWith("/")) return [];
    const from = this.argument(ESCAPED_TO_SLASH, depth);
    if (this.take(/\/+/y) === undefined) this.fail('"/" before the replacement');
    const args = this.text[this.at] === "}" ? [from] : [from, this.argument(ESCAPED_TO_BRACE, depth)];
    return args.map((arg) =>
      arg.map((part) => (typeof part === "string" ? part.replace(/\\([/\\])|\$(\$)/g, "$1$2") : part)),
    );
  }

  private word(depth: number): (string | VariableForm)[] {
    const parts = [];
    while (this.text[this.at] !== "}") parts.push(this.part(TEXT_TO_BRACE, depth) ?? this.fail('"}"'));
    return parts;
  }

  private argument(text: RegExp, depth: number): (string | VariableForm)[] {
    return [this.part(text, depth) ?? this.fail("an argument")];
  }

  private part(text: RegExp, depth: number): string | VariableForm | undefined {
    return this.text.startsWith("${", this.at) ? this.form(depth) : this.take(text);
  }

  private take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at;
    const taken = pattern.exec(this.text)?.[0];
    this.at += taken?.length ?? 0;
    return taken && detach(taken);
  }

  private fail(expected: string): never {
    throw new InputError(`bad variable: expected ${expected}; write $\${ for a literal \${`);
  }
}
