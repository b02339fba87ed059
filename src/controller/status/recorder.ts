import { asJson, asProvider, conditionOf, type Provider, type ProviderStatus } from "../../api/provider.js";
import type { Change } from "../../apply/change.js";
import { describeDrift, diffLines, headline } from "../../apply/describe.js";
import type { PruneDecision } from "../../apply/prune.js";
import type { Mask } from "../../diff/mask.js";
import type { KubeClient } from "../../kube/client.js";
import { messageOf } from "../../util/errors.js";
import { asMap, equal, type JsonMap } from "../../manifest/json.js";
import { parseJson, printJson } from "../../manifest/json-text.js";
import { displayName, type KubeObject } from "../../manifest/object.js";
import { listSome, truncate } from "../../util/text.js";
import { conditionsAfter, timestamp, type Milestones } from "./conditions.js";
import { createEvent, type Notice } from "./events.js";
import type { Logger } from "../../operator/logger.js";
import type { Outcome } from "../outcome.js";
import { patchWarningsOf } from "../../engine/status/patch-status.js";

export interface JournalContext {
  client: KubeClient;
  logger: Logger;
  mask: () => Mask;
  /** Given the Provider after each write to it. */
  onSaved: (object: KubeObject) => void;
}

const LINES_PER_OBJECT = 20;
const LONGEST_DIFF = 8000;

/** What one pass did and found, on its way to the log, the status and Events. Everything is masked here. */
export class StatusRecorder {
  readonly milestones: Milestones = {};
  private readonly fields: ProviderStatus = {};
  private readonly writes: { headline: string; lines: string[]; isDrift: boolean }[] = [];
  private readonly notices: Notice[] = [];
  private toleratedDiff: string[] = [];

  constructor(
    private provider: Provider,
    private readonly context: JournalContext,
  ) {}

  /** A field set to undefined leaves the status. */
  set(fields: ProviderStatus): void {
    Object.assign(this.fields, fields);
  }

  wrote(change: Change): void {
    this.noteWrite(
      headline(change),
      diffLines(change, { mask: this.context.mask(), maxLines: LINES_PER_OBJECT }),
      change.driftedBy !== undefined,
    );
  }

  readonly pruned = ({ entry, skipReason }: PruneDecision): void => {
    if (skipReason) this.context.logger.info(this.redact(`keep ${displayName(entry)}: ${skipReason}`));
    else this.noteWrite(`delete ${displayName(entry)}`, [], false);
  };

  /** Returns whether the drift is news. */
  tolerated(drift: readonly Change[], reason: "DriftReported" | "Contested"): boolean {
    const why = reason === "Contested" ? "; it keeps changing back, so repairs are slowed" : "";
    this.milestones.drift = drift.length > 0 ? { reason, message: listSome(drift.map(describeDrift)) + why } : null;
    this.toleratedDiff = drift.flatMap((change) =>
      diffLines(change, { mask: this.context.mask(), maxLines: LINES_PER_OBJECT }),
    );
    return (
      drift.length > 0 &&
      this.redact(this.milestones.drift?.message ?? "") !== conditionOf(this.provider, "Drifted")?.message
    );
  }

  warn(reason: string, message: string): void {
    this.notices.push({ type: "Warning", reason, message });
  }

  /** Writes the status, unless it would stay the same. */
  async saveStatus(outcome: Outcome): Promise<void> {
    const { provider } = this;
    const conditions = conditionsAfter(provider, outcome, this.milestones, this.redact);
    const status = plain({
      ...provider.status,
      ...this.fields,
      ...this.lastChange(),
      observedGeneration: provider.metadata.generation,
      conditions,
    });
    if (equal(status, asJson(provider.status ?? {}))) return;
    const saved = await this.context.client.replaceStatus(asJson(provider), status);
    this.context.onSaved(saved);
    // The spec stays the one that this pass read.
    this.provider = { ...provider, status: asProvider(saved).status };
    this.noteNews(provider, outcome);
  }

  /** An Event is a courtesy: a terminating namespace refuses it, and that must not fail the pass. */
  async sendEvents(): Promise<void> {
    const { client, logger } = this.context;
    for (const notice of this.notices)
      logger.log(notice.type === "Warning" ? "warn" : "info", this.redact(notice.message), { reason: notice.reason });
    const reason = this.writes.every(({ isDrift }) => isDrift) ? "DriftRepaired" : "Applied";
    const written: Notice[] = this.writes.length > 0 ? [{ type: "Normal", reason, message: this.diff() }] : [];
    for (const notice of [...written, ...this.notices]) {
      await createEvent(client, this.provider, { ...notice, message: this.redact(notice.message) }).catch(
        (error: unknown) => logger.debug("cannot record an Event", { error: this.redact(messageOf(error)) }),
      );
    }
  }

  private readonly redact = (text: string): string => this.context.mask().redact(text);

  private noteWrite(title: string, lines: string[], isDrift: boolean): void {
    this.writes.push({ headline: this.redact(title), lines: lines.map(this.redact), isDrift });
    this.context.logger.info(this.redact(title), lines.length > 0 ? { diff: lines.map(this.redact) } : {});
  }

  /** Changes inside objects first and CRDs last, since a reader gets only the start. */
  private orderedWrites(): StatusRecorder["writes"] {
    const rank = ({ headline: title, lines }: StatusRecorder["writes"][number]): number =>
      title.includes(" CustomResourceDefinition/") ? 3 : title.includes("roll out") ? 0 : lines.length > 0 ? 1 : 2;
    return this.writes.toSorted((a, b) => rank(a) - rank(b));
  }

  private diff(): string {
    return truncate(
      this.orderedWrites()
        .flatMap((write) => [write.headline, ...write.lines])
        .join("\n"),
      LONGEST_DIFF,
    );
  }

  private lastChange(): Pick<ProviderStatus, "lastChange"> {
    if (this.writes.length === 0) return {};
    return {
      lastChange: {
        time: timestamp(),
        summary: listSome(
          this.orderedWrites().map((write) => write.headline),
          3,
        ),
        diff: this.diff(),
      },
    };
  }

  /** Only what the status did not say before is worth an Event. */
  private noteNews(before: Provider, outcome: Outcome): void {
    const added = (read: (provider: Provider) => string[] | undefined): string[] => {
      const known = new Set(read(before));
      return (read(this.provider) ?? []).filter((text) => !known.has(text));
    };
    const messageOfCondition = (type: string) => (provider: Provider) =>
      [conditionOf(provider, type)?.message ?? ""].filter(Boolean);
    const [patches, settings] = [
      added(({ status }) => patchWarningsOf(status)),
      added(({ status }) => status?.warnings),
    ];
    if (patches.length > 0) this.warn("PatchWarning", patches.join("\n"));
    if (settings.length > 0) this.warn("SettingWarning", settings.join("\n"));
    for (const message of added(messageOfCondition("Drifted")))
      this.warn("DriftDetected", [message, ...this.toleratedDiff].join("\n"));
    for (const message of added(messageOfCondition("Ready"))) {
      const reason = conditionOf(this.provider, "Ready")?.reason ?? "";
      const isFault =
        outcome.state === "unhealthy" || (outcome.state === "failed" && outcome.error.recovery !== "wait");
      if (isFault) this.warn(reason, message);
      else this.context.logger.info(message, { reason });
    }
  }
}

/** Without the fields that are undefined. */
function plain(status: ProviderStatus): JsonMap {
  return asMap(parseJson(printJson(status)));
}
