import { EVENT_ID, SCALAR_STYLE, type ScalarEvent } from "js-yaml";
import type { IndexPath } from "../path.js";
import { eventsOf, textOf } from "./events.js";
import type { Chunk } from "./read.js";

export type ScalarStyle = "plain" | "single-quoted" | "double-quoted" | "block";

function styleOf({ style }: ScalarEvent): ScalarStyle {
  if (style === SCALAR_STYLE.PLAIN) return "plain";
  if (style === SCALAR_STYLE.SINGLE_QUOTED) return "single-quoted";
  return style === SCALAR_STYLE.DOUBLE_QUOTED ? "double-quoted" : "block";
}

/** Where a value is written. Offsets count from the start of the file. */
export interface Location {
  path: IndexPath;
  /** The start of its key, or of the value itself where it has no key. */
  offset: number;
  /** The text of a scalar. */
  scalar?: { start: number; end: number; style: ScalarStyle };
}

/** Every value of a document, parents before children. */
export function locateValues({ source, offset }: Chunk): Location[] {
  const events = eventsOf(source);
  const locations: Location[] = [];
  let next = 1;

  function visit(path: IndexPath, keyStart?: number): void {
    const event = events[next++];
    if (!event || event.type === EVENT_ID.POP || event.type === EVENT_ID.DOCUMENT) return;
    if (event.type === EVENT_ID.ALIAS) {
      locations.push({ path, offset: offset + (keyStart ?? event.anchorStart) });
    } else if (event.type === EVENT_ID.SCALAR) {
      const scalar = { start: offset + event.valueStart, end: offset + event.valueEnd, style: styleOf(event) };
      locations.push({ path, offset: offset + (keyStart ?? Math.max(0, event.valueStart)), scalar });
    } else {
      locations.push({ path, offset: offset + (keyStart ?? event.start) });
      for (let index = 0; next < events.length && events[next]?.type !== EVENT_ID.POP; index++) {
        if (event.type === EVENT_ID.SEQUENCE) visit([...path, index]);
        else visitPair(path);
      }
      next++;
    }
  }

  function visitPair(path: IndexPath): void {
    const key = events[next++];
    if (key?.type === EVENT_ID.SCALAR) visit([...path, textOf(source, key)], key.valueStart);
    else visit([...path, "*"]);
  }

  visit([]);
  return locations;
}
