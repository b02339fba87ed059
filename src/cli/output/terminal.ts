import type { Json } from "../../manifest/json.js";
import { printJson } from "../../manifest/json-text.js";
import { printYamlDocuments } from "../../manifest/yaml/write.js";
import type { ObjectFormat } from "../flags/common.js";

const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 };

export function paint(style: keyof typeof CODES | undefined, text: string): string {
  const isColourful = process.stdout.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  return style && isColourful ? `\x1b[${CODES[style]}m${text}\x1b[0m` : text;
}

/** Names and messages are users' text, and must not drive the terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

export function printLines(lines: readonly string[]): void {
  process.stdout.write(lines.map((line) => `${line}\n`).join(""));
}

export function printObjects(objects: readonly Json[], format: ObjectFormat): void {
  process.stdout.write(format === "json" ? `${printJson(objects, 2)}\n` : printYamlDocuments(objects));
}

export function warn(messages: readonly string[]): void {
  for (const message of messages) process.stderr.write(`warning: ${printable(message)}\n`);
}

export function note(messages: readonly string[]): void {
  for (const message of messages) process.stderr.write(`note: ${printable(message)}\n`);
}

/** Pads each column to its widest cell. The first row is the heading. */
export function printTable(rows: readonly string[][]): void {
  const cells = rows.map((row) => row.map((cell) => printable(cell).replaceAll("\n", "\\n")));
  const widthOf = (column: number): number => Math.max(...cells.map((row) => row[column]?.length ?? 0));
  const widths = (cells[0] ?? []).map((_, column) => widthOf(column));
  const pad = (row: string[]): string => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("   ");
  printLines(cells.map((row) => pad(row).trimEnd()));
}

/** Indents a line of a diff, and colours it by its sign. */
export function diffLine(line: string): string {
  const style = ({ "+": "green", "-": "red", "~": "yellow", " ": "dim" } as const)[line[0] ?? ""];
  return `  ${paint(style, printable(line))}`;
}

/** One line on a terminal, rewritten in place; nothing elsewhere. */
export function showProgress(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${printable(text)}`);
}
