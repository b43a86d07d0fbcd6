// Puts the page together from the data beside it, and ties the sides to the keys and the address.

/** @import {PageData} from "./data.js" */
import { add, baseName } from "./dom.js";
import { showReport } from "./report.js";
import { SideView } from "./side.js";

/** @type {Record<string, number | undefined>} */
const KEY_MOVES = { ArrowLeft: -1, ArrowRight: 1, PageUp: -20, PageDown: 20, Home: -Infinity, End: Infinity };
const HELP = "← → step · Page Up, Page Down by 20 · Home, End · a click on a line goes to its next step";

class Page {
  /** @param {PageData} data */
  constructor(data) {
    const { report, sides } = data;
    this.data = data;
    document.title = `${sides.map((side) => baseName(side.name)).join(" → ")} · ${report.outcome} · mliri`;
    const header = add(document.body, "header");
    const isPair = sides.length === 2;
    const stage = add(document.body, "main", isPair ? "pair" : "");
    this.views = sides.map((side, number) => {
      const role = isPair ? ["before", "after"][number] : "";
      return new SideView(stage, side, role, (view) => this.follow(view));
    });
    this.active = this.views.at(-1);
    showReport(header, data, this.views, () => {
      this.showTimes(data.parting?.times ?? []);
      this.writeAddress();
    });

    const footer = add(document.body, "footer");
    const hasSteps = this.views.every((view) => view.step) && sides.length > 0;
    const label = add(footer, "label");
    label.hidden = !(isPair && hasSteps);
    this.together = Object.assign(add(label, "input", "together"), { type: "checkbox", checked: true });
    label.append(" step together");
    add(footer, "span", "help", HELP);
    footer.hidden = !hasSteps;

    for (const view of this.views) {
      view.root.addEventListener("pointerdown", () => this.activate(view));
      view.root.addEventListener("focusin", () => this.activate(view));
    }
    this.activate(this.active);
    this.open();
    addEventListener("hashchange", () => this.readAddress());
    document.addEventListener("keydown", (event) => this.press(event));
  }

  /** A mismatch opens where its sides part, and any other run that went wrong at its fault. */
  open() {
    const { report, parting } = this.data;
    for (const view of this.views) {
      const fault = view.run.links.find((link) => link.message === report.message)?.time ?? Infinity;
      view.show(report.outcome === "ok" ? 0 : view.indexAt(fault));
      if (!view.step && view.side.name === report.file) view.source.reveal(report.line ?? 1);
    }
    this.showTimes(parting?.times ?? []);
    this.readAddress();
  }

  /** @param {(number | null)[]} times One for each side. */
  showTimes(times) {
    this.views.forEach((view, number) => {
      const time = times[number] ?? Number.NaN;
      if (!Number.isNaN(time)) view.show(view.indexAt(time));
    });
  }

  /** `#12` is step 12, and `#12,15` has a step for each side. */
  readAddress() {
    const times = location.hash.slice(1).split(",");
    this.showTimes(this.views.map((_, number) => Number.parseInt(times[number] ?? times[0], 10)));
  }

  writeAddress() {
    try {
      history.replaceState(null, "", `#${this.views.map((view) => view.step?.time ?? "").join(",")}`);
    } catch {
      // A frame in a notebook has no address of its own.
    }
  }

  /** @param {SideView | undefined} chosen */
  activate(chosen) {
    this.active = chosen;
    for (const view of this.views) view.root.classList.toggle("active", view === chosen);
  }

  /**
   * Brings the other side to the step that corresponds, if that is kept.
   * @param {SideView} moved
   */
  follow(moved) {
    const other = this.views.find((view) => view !== moved);
    const index = other?.run.steps.findIndex((step) => step.time === moved.step?.partner) ?? -1;
    if (this.together.checked && index >= 0) other?.show(index);
    this.writeAddress();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const move = KEY_MOVES[event.key];
    const isForOthers = event.altKey || event.ctrlKey || event.metaKey || event.target instanceof HTMLSelectElement;
    if (move === undefined || isForOthers || !this.active?.step) return;
    event.preventDefault();
    this.active.go(this.active.index + move);
  }
}

new Page(JSON.parse(document.getElementById("data")?.textContent ?? ""));
