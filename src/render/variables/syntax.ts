import { InputError } from "../../util/errors.js";
import { MAX_DEPTH, tooDeep } from "../../manifest/limits.js";

/** `${name<operator><args>}`. Each argument is a run of text and nested forms. */
export interface VariableForm {
  name: string;
  operator: string;
  args: (string | VariableForm)[][];
}

const NAME = /[\p{L}\p{Nd}_]+/uy;
const OPERATOR = /:[=\-?+]|=|:|[\^,]{1,2}|##?|%%?|\/[/#%]?/y;
const TEXT_TO_BRACE = /(?:[^}$]|\$(?!\{))+/y;
const TEXT_TO_COLON = /(?:[^:}$]|\$(?!\{))+/y;
const ESCAPED_TO_SLASH = /(?:\\[/\\]|\$\$|[^/$]|\$(?!\{))+/y;
const ESCAPED_TO_BRACE = /(?:\$\$|[^}$]|\$(?!\{))+/y;

/** Reads one form, from its `${` at `at`. Afterwards `at` is just past its `}`. */
export class FormReader {
  constructor(
    private readonly text: string,
    public at: number,
  ) {}

  form(depth = 0): VariableForm {
    if (depth > MAX_DEPTH) throw tooDeep();
    this.at += 2;
    const isLength = this.take(/#/y) !== undefined;
    const name = this.take(NAME) ?? this.fail("a variable name");
    const operator = isLength ? "length" : (this.take(OPERATOR) ?? "");
    const args = this.args(operator, depth + 1);
    if (this.take(/\}/y) === undefined) this.fail(operator ? '"}"' : `"}" or an operator such as ":=" after ${name}`);
    return { name, operator, args };
  }

  private args(operator: string, depth: number): VariableForm["args"] {
    if (/^(?::.|=)$/.test(operator)) return [this.word(depth)];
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
    return taken;
  }

  private fail(expected: string): never {
    throw new InputError(`bad variable: expected ${expected}; write $\${ for a literal \${`);
  }
}
