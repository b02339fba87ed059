import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";

/** What every part of the benchmark is given. */
export interface Inputs {
  /** A clusterctl local repository. */
  repository: string;
  scratch: string;
  upstreamProgram?: string;
}

type Unit = "ms" | "MiB" | "MB" | "";

const HEADINGS = {
  peers: ["Work", "Ours", "Peer", "The peer's", "Ratio"],
  growth: ["Work", "Measured", "Compared with", "Measured then", "Ratio"],
  alone: ["Work", "Measured"],
};

export interface Row {
  table: keyof typeof HEADINGS;
  cells: string[];
}

export const range = (length: number): number[] => [...Array(length).keys()];

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? NaN;
}

export async function time(action: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await action();
  return performance.now() - started;
}

export function timeProcess(command: string, args: readonly string[]): Promise<number> {
  return time(() => promisify(execFile)(command, args, { maxBuffer: 2 ** 28 }));
}

const amount = (value: number, unit: Unit): string =>
  `${value.toLocaleString("en", { maximumFractionDigits: unit === "MB" ? 1 : 0 })} ${unit}`.trim();

/** A comparison with another program. Pairs are taken back to back, so that both sides meet the same machine. */
export function rowOf(work: string, beside: string, pairs: readonly [number, number][], unit: Unit = "ms"): Row {
  const [ours, theirs] = [median(pairs.map(([one]) => one)), median(pairs.map(([, other]) => other))];
  const ratio = median(pairs.map(([one, other]) => one / other));
  return { table: "peers", cells: [work, amount(ours, unit), beside, amount(theirs, unit), ratio.toFixed(2)] };
}

/** A comparison of this product with itself, on less work. */
export function growthOf(...comparison: Parameters<typeof rowOf>): Row {
  return { ...rowOf(...comparison), table: "growth" };
}

export function figureOf(work: string, values: readonly number[], unit: Unit = "ms"): Row {
  return { table: "alone", cells: [work, amount(median(values), unit)] };
}

export async function repeat<T>(rounds: number, action: (round: number) => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  for (let round = 0; round < rounds; round++) results.push(await action(round));
  return results;
}

/** Resident memory in MiB, from Linux's /proc: the peak so far, or the present. */
export function memoryOf(pid: number | undefined, field: "VmHWM" | "VmRSS" = "VmHWM"): number {
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

/** The CPU time of all of a process's threads, from Linux's /proc, which counts it in hundredths of a second. */
export function cpuMsOf(pid: number | undefined): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ").slice(11) ?? [];
  return (Number(user) + Number(system)) * 10;
}

export function formatTables(rows: readonly Row[]): string {
  const tables = Object.entries(HEADINGS).flatMap(([name, headings]) => {
    const body = rows.filter(({ table }) => table === name).map(({ cells }) => cells);
    const lines = [headings, headings.map(() => "---"), ...body].map((cells) => `| ${cells.join(" | ")} |`);
    return body.length > 0 ? [lines.join("\n")] : [];
  });
  return tables.join("\n\n");
}
