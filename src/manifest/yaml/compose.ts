import { EVENT_ID, SCALAR_STYLE, type AliasEvent, type Event, type ScalarEvent } from "js-yaml";
import { InputError } from "../../util/errors.js";
import { isMap, put, type Json, type JsonMap } from "../json.js";
import { MAX_DEPTH, measure, tooDeep, type Extents } from "../limits.js";
import type { Budget } from "../budget.js";
import { textOf } from "./events.js";
import { resolvePlain, resolveTagged } from "./scalar.js";

/**
 * Builds values from js-yaml's events by Kubernetes' rules, which its own constructor cannot be set to follow:
 * a merge key overrides earlier keys, keys are typed and then printed, and unknown tags are ignored.
 */
export class Composer {
  /** Where in the source the node being read starts. */
  offset = 0;
  private next = 0;
  private readonly anchors = new Map<string, Json>();
  private readonly extents: Extents = new WeakMap();

  constructor(
    private readonly source: string,
    private readonly events: readonly Event[],
    private readonly budget: Budget,
  ) {}

  documents(): Json[] {
    const documents: Json[] = [];
    while (this.next < this.events.length) {
      this.next++;
      this.anchors.clear();
      while (!this.closes()) documents.push(this.node(0));
    }
    return documents;
  }

  private closes(): boolean {
    if (this.events[this.next]?.type !== EVENT_ID.POP) return false;
    this.next++;
    return true;
  }

  private node(level: number): Json {
    const event = this.events[this.next++];
    if (!event || event.type === EVENT_ID.POP || event.type === EVENT_ID.DOCUMENT) return null;
    if (event.type === EVENT_ID.ALIAS) return this.alias(event, level);
    let value: Json;
    if (event.type === EVENT_ID.SCALAR) value = this.scalar(event);
    else if (level >= MAX_DEPTH) throw tooDeep();
    else value = event.type === EVENT_ID.MAPPING ? this.map(level + 1) : this.list(level + 1);
    if (event.anchorStart !== -1) this.anchors.set(this.source.slice(event.anchorStart, event.anchorEnd), value);
    return value;
  }

  private scalar(event: ScalarEvent): Json {
    if (event.valueStart !== -1) this.offset = event.valueStart;
    const text = textOf(this.source, event);
    let value: Json = text;
    if (event.tagStart !== -1) value = resolveTagged(text, this.source.slice(event.tagStart, event.tagEnd));
    else if (event.style === SCALAR_STYLE.PLAIN) value = resolvePlain(text);
    if (Number.isNaN(value)) throw new InputError("JSON has no infinity or NaN; put the value in quotes");
    return value;
  }

  private alias(event: AliasEvent, level: number): Json {
    this.offset = event.anchorStart;
    const value = this.anchors.get(this.source.slice(event.anchorStart, event.anchorEnd));
    if (value === undefined) {
      throw new InputError("the alias names no earlier anchor in this document; quote text that starts with *");
    }
    this.budget.spendOnAlias(measure(value, this.extents, level));
    return value;
  }

  private list(level: number): Json[] {
    const list: Json[] = [];
    while (!this.closes()) list.push(this.node(level));
    return list;
  }

  private map(level: number): JsonMap {
    const map: JsonMap = {};
    while (!this.closes()) {
      const keyEvent = this.events[this.next];
      const key = this.node(level);
      if (typeof key === "object") throw new InputError("a key must be text, a number or a boolean; put it in quotes");
      const merges = key === "<<" && keyEvent?.type === EVENT_ID.SCALAR && keyEvent.style === SCALAR_STYLE.PLAIN;
      if (merges) mergeInto(map, this.node(level));
      else put(map, String(key), this.node(level));
    }
    return map;
  }
}

function mergeInto(map: JsonMap, merged: Json): void {
  for (const source of Array.isArray(merged) ? merged.toReversed() : [merged]) {
    if (!isMap(source)) throw new InputError("<< takes a map or a list of maps");
    for (const [key, value] of Object.entries(source)) put(map, key, value);
  }
}
