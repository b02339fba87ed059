import type { Provider } from "../../api/provider.js";
import { asText } from "../../manifest/json.js";
import { nameOf, type KubeObject } from "../../manifest/object.js";
import { getAt, startsWith, toIndexPath, type IndexPath, type Path } from "../../manifest/path.js";
import { literalPattern } from "../../manifest/regex.js";
import { locateValues, type Location } from "../../manifest/yaml/locate.js";
import { documentsOf, type YamlDocument } from "../../manifest/yaml/read.js";
import type { Place } from "../../patch/diagnostic.js";
import type { EntryPlace } from "../../patch/entry.js";
import type { Origin } from "../../patch/origin.js";
import { isFoundIn } from "../../source/config-reader.js";
import { lineAt } from "../../util/text.js";
import type { TextFile } from "../input/files.js";
import type { ManifestFile } from "../input/manifest-files.js";
import type { Position } from "./finding.js";

/** An object, and where it is written. */
export class Written {
  private found: Location[] | undefined;

  constructor(
    readonly object: KubeObject,
    private readonly file: TextFile,
    private readonly document: YamlDocument,
  ) {}

  static allIn(file: ManifestFile): Written[] {
    return file.documents.flatMap((document) => document.objects.map((object) => new Written(object, file, document)));
  }

  /** The line of `path`, or of the nearest thing around it that is written. */
  positionOf(path: IndexPath, word?: string): Position {
    const locations = (this.found ??= locateValues(this.document));
    const root = locations.find((location) => getAt(this.document.value, location.path) === this.object)?.path ?? [];
    const here = locations.findLast((location) => startsWith([...root, ...path], location.path));
    const start = here?.offset ?? this.document.offset;
    const end = locations.find(
      (location) => location.offset > start && !startsWith(location.path, here?.path ?? []),
    )?.offset;
    const inside = word
      ? this.file.text.slice(start, end).search(new RegExp(`(?<![\\w-])${literalPattern(word)}(?![\\w-])`))
      : -1;
    return { file: this.file.name, line: lineAt(this.file.text, start + Math.max(inside, 0)) };
  }

  /** The line of one entry of a list that the string at `path` holds. */
  positionOfListed(path: IndexPath, index: number): Position {
    const text = asText(getAt(this.object, path));
    const isEntry = ({ path: at }: Location): boolean => at.length === (at[0] === "patches" ? 2 : 1);
    const entries = [...documentsOf(text)].flatMap(locateValues).filter(isEntry);
    return this.positionInString(path, lineAt(text, entries[index]?.offset ?? 0));
  }

  /** The line on which the entry at `entry` sets a field of its objects, if it does so as a map. */
  positionOfField(entry: IndexPath, field: Path): Position | undefined {
    const at = getAt(this.object, [...entry, "patch"]) ? [...entry, "patch"] : entry;
    const patch = getAt(this.object, at) ?? null;
    if (typeof patch !== "string") {
      const path = toIndexPath(patch, field);
      return path && this.positionOf([...at, ...path]);
    }
    const [location] = [...documentsOf(patch)].flatMap((document) => {
      const path = toIndexPath(document.value, field);
      return path
        ? locateValues(document)
            .filter((one) => startsWith(path, one.path))
            .slice(-1)
        : [];
    });
    return location && this.positionInString(at, lineAt(patch, location.offset));
  }

  positionInString(path: IndexPath, innerLine: number): Position {
    const { file, line } = this.positionOf(path);
    return { file, line: lineInString(this.file.text, line, innerLine) };
  }
}

/** Only a literal block keeps its lines; any other string is known by the line that it starts on. */
export function lineInString(text: string, startLine: number, innerLine: number): number {
  const isBlock = /[|]\S*\s*(?:#.*)?$/.test(text.split("\n", startLine).at(-1) ?? "");
  return isBlock ? startLine + innerLine : startLine;
}

/** The file and line to blame, for a Provider that is `written` among `all` the objects of the files. */
export function positionOfPlace(place: Place, provider: Provider, written: Written, all: readonly Written[]): Position {
  const { origin } = place;
  if (origin?.type === "patch" && origin.place.list === "patchesFrom")
    return positionInConfigMap(origin.place, provider, written, all);
  return positionIn(written, place);
}

/** The line of the Provider or policy that is `written`. */
export function positionIn(written: Written, { origin, key = [], word, field, innerLine }: Place): Position {
  const start = pathOfOrigin(origin);
  if (innerLine) return written.positionInString([...start, ...key], innerLine);
  const setsField = field && key.length === 0 && origin?.type === "patch";
  return (
    (setsField ? written.positionOfField(start, field) : undefined) ?? written.positionOf([...start, ...key], word)
  );
}

function pathOfOrigin(origin: Origin | undefined): IndexPath {
  if (origin?.type === "patch") return ["spec", origin.place.list, origin.place.index];
  if (origin?.type === "setting") return origin.path;
  if (origin?.type !== "additionalManifests") return ["spec"];
  return ["spec", origin.policy ? "manifests" : "additionalManifests"];
}

function positionInConfigMap(at: EntryPlace, provider: Provider, written: Written, all: readonly Written[]): Position {
  const { name, namespace, key = "patches" } = provider.spec?.patchesFrom?.[at.source ?? 0]?.configMap ?? {};
  const isNamed = (object: KubeObject): boolean =>
    nameOf(object) === name && isFoundIn(object, "ConfigMap", namespace || provider.metadata.namespace);
  const holder = all.findLast(({ object }) => isNamed(object));
  return holder?.positionOfListed(["data", key], at.index) ?? written.positionOf(["spec", at.list, at.source ?? 0]);
}
