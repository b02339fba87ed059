import { COLLECTION_STYLE, EVENT_ID, SCALAR_STYLE, type ScalarEvent } from "js-yaml";
import type { IndexPath } from "../path.js";
import { eventsOf, textOf } from "./events.js";
import type { Chunk } from "./read.js";

/** `flow` is a plain scalar between brackets or braces, where a comma ends it. */
export type ScalarStyle = "plain" | "flow" | "single-quoted" | "double-quoted" | "block";

/** Where a value is written. Offsets count from the start of the file. */
export interface Location {
  path: IndexPath;
  /** The start of its key, or of the value itself where it has no key. */
  offset: number;
  /** The text of a scalar. */
  scalar?: { start: number; end: number; style: ScalarStyle };
  /** Whether nothing follows the key, so that `scalar` is the blank after its colon. */
  isBlank?: boolean;
}

function styleOf({ style }: ScalarEvent, isInFlow: boolean): ScalarStyle {
  if (style === SCALAR_STYLE.PLAIN) return isInFlow ? "flow" : "plain";
  if (style === SCALAR_STYLE.SINGLE_QUOTED) return "single-quoted";
  return style === SCALAR_STYLE.DOUBLE_QUOTED ? "double-quoted" : "block";
}

/** Every value of a document, parents before children. */
export function locateValues(chunk: Chunk): Location[] {
  return locate(chunk);
}

/** The scalars whose stretch of the file is wanted. The others cost no memory. */
export function locateScalars(chunk: Chunk, isWanted: (start: number, end: number) => boolean): Location[] {
  return locate(chunk, isWanted);
}

function locate({ source, offset }: Chunk, only?: (start: number, end: number) => boolean): Location[] {
  const events = eventsOf(source);
  const locations: Location[] = [];
  const path: (string | number)[] = [];
  let next = 1;

  function visit(isInFlow: boolean, ownKey?: ScalarEvent): void {
    const keyStart = ownKey?.valueStart;
    const event = events[next++];
    if (!event || event.type === EVENT_ID.POP || event.type === EVENT_ID.DOCUMENT) return;
    if (event.type === EVENT_ID.SCALAR) {
      const gap =
        event.valueStart < 0 && ownKey && /^(["']?:)[ \t]*/.exec(source.slice(ownKey.valueEnd, ownKey.valueEnd + 80));
      const [from, to] = gap
        ? [ownKey.valueEnd + (gap[1]?.length ?? 0), ownKey.valueEnd + gap[0].length]
        : [event.valueStart, event.valueEnd];
      const scalar = { start: offset + from, end: offset + to, style: styleOf(event, isInFlow) };
      if (only && !only(scalar.start, scalar.end)) return;
      const start = offset + (keyStart ?? Math.max(0, event.valueStart));
      locations.push({ path: [...path], offset: start, scalar, ...(gap && { isBlank: true }) });
      return;
    }
    const start = event.type === EVENT_ID.ALIAS ? event.anchorStart : event.start;
    if (!only) locations.push({ path: [...path], offset: offset + (keyStart ?? start) });
    if (event.type === EVENT_ID.ALIAS) return;
    for (let index = 0; next < events.length && events[next]?.type !== EVENT_ID.POP; index++) {
      const key = event.type === EVENT_ID.MAPPING ? events[next++] : undefined;
      if (key?.type === EVENT_ID.SCALAR) path.push(textOf(source, key));
      else path.push(key ? "*" : index);
      visit(event.style === COLLECTION_STYLE.FLOW, key?.type === EVENT_ID.SCALAR ? key : undefined);
      path.pop();
    }
    next++;
  }

  visit(false);
  return locations;
}
