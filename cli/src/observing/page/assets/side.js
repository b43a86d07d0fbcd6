// One program and its run: the controls, the source, and the step that is shown.

/** @import {Run, Side, Step} from "./data.js" */
import { add, addButton, baseName, counted, flawClass } from "./dom.js";
import { addGrid, addLanes } from "./grid.js";
import { addOrigin, SourceView } from "./source.js";

/** @type {Run} */
const NO_RUN = {
  total: 0,
  steps: [],
  sites: [],
  threads: [],
  names: {},
  values: [],
  rows: [],
  links: [],
  output: "",
  ending: [],
};

export class SideView {
  /**
   * @param {HTMLElement} parent
   * @param {Side} side
   * @param {string} role Says which side of a pair it is.
   * @param {(view: SideView) => void} onMove Called when the reader has moved it to a step.
   */
  constructor(parent, side, role, onMove) {
    this.side = side;
    this.run = side.run ?? NO_RUN;
    this.role = role;
    this.onMove = onMove;
    /** The position of the shown step among the kept ones. */
    this.index = 0;
    this.root = add(parent, "section", `side ${role} ${this.run.steps.length > 0 ? "" : "idle"}`);

    const bar = add(this.root, "div", "bar");
    const title = add(bar, "div", "title");
    if (role) add(title, "span", "role", role);
    if (!baseName(side.name).startsWith(`${role}.`)) add(title, "h2", "", baseName(side.name)).title = side.name;
    if (side.functions.length > 1) this.addFunctions(title);
    const controls = add(bar, "div", "controls");
    addButton(controls, "back", "‹", () => this.go(this.index - 1)).ariaLabel = "previous step";
    this.slider = add(controls, "input");
    Object.assign(this.slider, { type: "range", min: 0, max: this.run.steps.length - 1, ariaLabel: "step" });
    this.slider.addEventListener("input", () => this.go(this.slider.valueAsNumber));
    addButton(controls, "ahead", "›", () => this.go(this.index + 1)).ariaLabel = "next step";
    this.position = add(controls, "span", "position");

    this.source = new SourceView(this.root, side, (line) => this.goToNextAt(line));
    this.detail = add(this.root, "div", "detail");
    if (side.omissions.length > 0) add(this.root, "div", "omissions", side.omissions.join(" "));
  }

  /** @returns {Step | undefined} */
  get step() {
    return this.run.steps[this.index];
  }

  /** @param {HTMLElement} parent */
  addFunctions(parent) {
    const select = add(parent, "select", "functions");
    select.ariaLabel = "go to a function";
    add(select, "option", "", counted(this.side.functions.length, "function")).hidden = true;
    for (const { name, count } of this.side.functions) {
      const ran = count > 0 ? counted(count, "op") : "not called";
      add(select, "option", "", this.side.run ? `@${name} (${ran})` : `@${name}`);
    }
    select.addEventListener("change", () => {
      const { name, line } = this.side.functions[select.selectedIndex - 1];
      select.selectedIndex = 0;
      const first = this.run.steps.findIndex((step) => this.run.sites[step.site].function === name);
      if (first >= 0) this.go(first);
      else this.source.reveal(line);
    });
  }

  /**
   * The position of the last kept step up to this time.
   * @param {number} time
   */
  indexAt(time) {
    return this.run.steps.findLastIndex((step) => step.time <= time);
  }

  /**
   * A move that the reader has asked for.
   * @param {number} index
   */
  go(index) {
    this.show(index);
    this.onMove(this);
  }

  /** @param {number} line */
  goToNextAt(line) {
    const { steps, sites } = this.run;
    const later = steps.findIndex((step, index) => index > this.index && sites[step.site].line === line);
    const found = later < 0 ? steps.findIndex((step) => sites[step.site].line === line) : later;
    if (found >= 0) this.go(found);
  }

  /**
   * The state just after a step.
   * @param {number} index
   */
  show(index) {
    const { steps, sites, names, values, total } = this.run;
    this.index = Math.max(0, Math.min(index, steps.length - 1));
    const { step } = this;
    if (!step) return;
    this.slider.valueAsNumber = this.index;
    this.position.textContent = `step ${step.time}`;
    add(this.position, "span", "faint", steps.length < total ? ` (${steps.length} shown)` : ` of 0–${total - 1}`);
    this.position.title = `${counted(total, "op")} ran`;
    const held = this.valuesOfCall(step).map((value) => ({ ...names[values[value].id], text: values[value].text }));
    this.showDetail(step);
    this.source.show(sites[step.site].line, held);
  }

  /**
   * What the step's own call holds, in the order of definition. A value that is defined again begins
   * a new iteration, so all that came after it belongs to the last one, and goes.
   * @param {Step} step
   */
  valuesOfCall(step) {
    const { steps, values } = this.run;
    /** @type {number[]} */
    let held = [];
    for (const earlier of steps.slice(0, this.index + 1)) {
      if (earlier.frame === step.frame && earlier.inherited) held = [...earlier.inherited];
      for (const [value, frame] of earlier.defined ?? []) {
        if (frame !== step.frame) continue;
        const old = held.findIndex((other) => values[other].id === values[value].id);
        if (old >= 0) held.length = old;
        held.push(value);
      }
    }
    return held;
  }

  /** @param {Step} step */
  showDetail(step) {
    const { sites, threads } = this.run;
    const site = sites[step.site];
    this.detail.replaceChildren();
    const heading = add(this.detail, "h2", "", site.op);
    add(heading, "span", "faint", ` in @${site.function}`);
    const { name } = threads[step.thread];
    if (name) add(this.detail, "div", "thread", name);
    const origin = this.source.lines.get(site.line)?.origin;
    if (origin) addOrigin(this.detail, origin);

    const isLate = step.results?.some((value) => !step.defined?.some(([defined]) => defined === value));
    const groups = {
      [isLate ? "results, once it has ended" : "results"]: step.results,
      operands: step.operands,
      "passes on": step.passed,
    };
    for (const [title, values] of Object.entries(groups)) {
      if (!values) continue;
      const group = this.addGroup(title);
      for (const value of new Set(values)) this.addValue(group, value, step, values !== step.passed);
    }
    if (step.notes) {
      const group = this.addGroup("effects");
      for (const note of step.notes) add(group, "div", "effect", note);
    }
    if (step.callers) {
      const group = this.addGroup("called from");
      for (const caller of step.callers.map((position) => sites[position])) {
        addButton(group, "link caller", `@${caller.function}:${caller.line}`, () => this.source.reveal(caller.line));
      }
    }
  }

  /** @param {string} title */
  addGroup(title) {
    const group = add(this.detail, "div", `group ${title.split(/\W/)[0]}`);
    add(group, "h3", "", title);
    return group;
  }

  /**
   * @param {HTMLElement} parent
   * @param {number} position
   * @param {Step} step
   * @param {boolean} isOfOp Whether it is an operand or a result, of which the warp may have other lanes.
   */
  addValue(parent, position, step, isOfOp) {
    const { values, names, rows, threads } = this.run;
    const { id, text, grid } = values[position];
    const block = add(parent, "div", "value");
    const row = add(block, "div", "binding");
    add(row, "span", "name", names[id].name);
    // A list would only repeat the grid.
    if (!(grid && text.startsWith("["))) add(row, "span", flawClass(text), ` = ${text}`);
    add(row, "span", "faint", ` : ${names[id].type}`);
    if (grid) addGrid(block, grid, rows);
    const lanes = isOfOp ? step.lanes?.[id] : undefined;
    if (lanes !== undefined) addLanes(block, rows[lanes], threads[step.thread].lane);
  }
}
