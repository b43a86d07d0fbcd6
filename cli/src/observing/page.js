// Shows the data beside it in the page. Everything from the program goes in through `textContent`, so it stays text.

/**
 * @typedef {{message?: string, file?: string, line?: number}} Remark
 * @typedef {Remark & {outcome: string, kind?: string, notes?: Remark[]}} RunReport
 * @typedef {{number: number, text: string, count: number | null}} Line
 * @typedef {{shape: number[], rows: string[][]}} Grid
 * @typedef {{id: number, name: string, line: number | null, type: string, text: string, grid: Grid | null}} Value
 * @typedef {{name: string | null, warp: string | null, lane: number | null}} Thread
 *
 * @typedef {object} Step
 * @property {number} time
 * @property {number} stretch Steps with the same number follow each other without a gap.
 * @property {number} line
 * @property {string} op
 * @property {string} function
 * @property {number} thread An index into the threads.
 * @property {number[]} operands Indices into the values.
 * @property {[number, number][]} defined A value, and the thread that got it.
 * @property {string[]} notes
 *
 * @typedef {object} Side
 * @property {string} name
 * @property {number} total
 * @property {Line[]} lines
 * @property {Step[]} steps
 * @property {Value[]} values
 * @property {Thread[]} threads
 * @property {string[]} omissions
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {HTMLElement} parent
 * @param {Tag} tag
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function add(parent, tag, className = "", text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.className = className;
  child.textContent = text;
  return child;
}

/** @param {string} text */
function flawClass(text) {
  return /\b(poison|undef)\b/.test(text) ? "flawed" : "";
}

/**
 * @param {HTMLElement} parent
 * @param {Grid} grid
 */
function addGrid(parent, { shape, rows }) {
  const table = add(parent, "table", "grid");
  for (const row of rows) {
    const cells = add(table, "tr");
    for (const cell of row) add(cells, "td", flawClass(cell), cell);
  }
  const [shown, all] = [rows.flat().length, shape.reduce((product, size) => product * size, 1)];
  if (shown < all) add(parent, "div", "omission", `a corner: ${shown} of ${shape.join(" × ")} elements`);
}

/** One run: its source, its slider, and the step that is shown. */
class SideView {
  /**
   * @param {HTMLElement} parent
   * @param {Side} side
   */
  constructor(parent, side) {
    this.side = side;
    this.index = 0;
    this.root = add(parent, "section", "side");
    const bar = add(this.root, "div", "bar");
    add(bar, "h2", "", side.name).title = side.name;
    add(bar, "button", "back", "◀").addEventListener("click", () => this.show(this.index - 1));
    this.slider = add(bar, "input");
    Object.assign(this.slider, { type: "range", min: 0, max: side.steps.length - 1, ariaLabel: "step" });
    this.slider.addEventListener("input", () => this.show(this.slider.valueAsNumber));
    add(bar, "button", "ahead", "▶").addEventListener("click", () => this.show(this.index + 1));
    this.position = add(bar, "span", "position");
    /** @type {Map<number, {row: HTMLElement, values: HTMLElement}>} */
    this.lines = new Map();
    this.addSource();
    this.detail = add(this.root, "div", "detail");
    const help = "← → step · Page Up and Page Down by 20 · Home, End · a click on a line goes to its next step.";
    add(this.root, "footer", "", [...side.omissions, help].join(" "));
  }

  addSource() {
    const source = add(this.root, "div", "source");
    const hottest = this.side.lines.reduce((most, line) => Math.max(most, line.count ?? 0), 1);
    for (const { number, text, count } of this.side.lines) {
      const row = add(source, "div", count === 0 ? "line unreached" : "line");
      const heat = add(row, "span", "count", count === null ? "" : String(count));
      heat.style.setProperty("--heat", String((0.6 * Math.log1p(count ?? 0)) / Math.log1p(hottest)));
      add(row, "span", "number", String(number));
      add(row, "span", "text", text);
      row.addEventListener("click", () => this.showNextAt(number));
      this.lines.set(number, { row, values: add(row, "span", "values") });
    }
  }

  /** @param {number} line */
  showNextAt(line) {
    const { steps } = this.side;
    const later = steps.findIndex((step, index) => index > this.index && step.line === line);
    const found = later < 0 ? steps.findIndex((step) => step.line === line) : later;
    if (found >= 0) this.show(found);
  }

  /**
   * Goes back to the last step at a line, or only scrolls to it if no kept step is there.
   * @param {number} line
   */
  showLastAt(line) {
    const found = this.side.steps.findLastIndex((step) => step.line === line);
    if (found >= 0) this.show(found);
    this.lines.get(line)?.row.scrollIntoView({ block: "nearest" });
  }

  /**
   * The state just after a step.
   * @param {number} index
   */
  show(index) {
    this.index = Math.max(0, Math.min(index, this.side.steps.length - 1));
    const step = this.side.steps.at(this.index);
    if (!step) return;
    this.slider.valueAsNumber = this.index;
    this.position.textContent = `step ${step.time} of 0–${this.side.total - 1}`;
    for (const [number, { row, values }] of this.lines) {
      row.classList.toggle("here", number === step.line);
      values.replaceChildren();
    }
    for (const value of this.latestValues(step)) {
      const beside = this.lines.get(value.line ?? 0)?.values;
      if (beside) add(beside, "span", flawClass(value.text), `${value.name} = ${value.text}  `);
    }
    this.lines.get(step.line)?.row.firstElementChild?.scrollIntoView({ block: "nearest" });
    this.showDetail(step);
  }

  /**
   * What the step's thread has defined last, since the latest gap.
   * @param {Step} step
   */
  latestValues(step) {
    /** @type {Map<number, Value>} */
    const latest = new Map();
    for (const earlier of this.side.steps.slice(0, this.index + 1)) {
      for (const [index, thread] of earlier.defined) {
        if (thread === step.thread) latest.set(this.side.values[index].id, this.side.values[index]);
      }
    }
    return latest.values();
  }

  /** @param {Step} step */
  showDetail(step) {
    const { values, threads } = this.side;
    this.detail.replaceChildren();
    add(this.detail, "h2", "", `${step.op} in @${step.function}`);
    add(this.detail, "div", "type", threads[step.thread].name ?? "");
    const own = step.defined.filter(([, thread]) => thread === step.thread).map(([index]) => index);
    for (const [heading, indices] of Object.entries({ operands: step.operands, results: own })) {
      if (indices.length > 0) add(this.detail, "h3", "", heading);
      for (const index of indices) this.addValue(values[index], step);
    }
    if (step.notes.length > 0) add(this.detail, "h3", "", "effects");
    for (const note of step.notes) add(this.detail, "div", "", note);
  }

  /**
   * @param {Value} value
   * @param {Step} step
   */
  addValue(value, step) {
    const row = add(this.detail, "div", "value", value.name);
    if (!value.grid) add(row, "span", flawClass(value.text), ` = ${value.text}`);
    add(row, "span", "type", ` : ${value.type}`);
    if (value.grid) addGrid(this.detail, value.grid);
    else this.addLanes(value, step);
  }

  /**
   * If this thread has defined the value n times, each lane's n-th definition.
   * @param {Value} value
   * @param {Step} step
   */
  addLanes(value, step) {
    const { values, threads, steps } = this.side;
    const { warp, lane: own } = threads[step.thread];
    if (warp === null) return;
    /** @type {string[][]} */
    const byLane = [];
    let count = 0;
    for (const other of steps.filter((other) => other.stretch === step.stretch)) {
      for (const [index, thread] of other.defined) {
        if (values[index].id !== value.id || threads[thread].warp !== warp) continue;
        const lane = threads[thread].lane ?? 0;
        byLane[lane] ??= [];
        byLane[lane].push(values[index].text);
        if (thread === step.thread && other.time <= step.time) count += 1;
      }
    }
    const cells = Array.from(byLane, (texts) => texts?.[count - 1] ?? "-");
    if (count === 0 || new Set(cells).size < 2) return;
    const row = add(this.detail, "div", "lanes");
    row.title = warp;
    cells.forEach((text, lane) => {
      const cell = add(row, "div", `lane ${lane === own ? "here" : ""} ${flawClass(text)}`);
      add(cell, "small", "", String(lane));
      add(cell, "span", "", text);
    });
  }
}

/**
 * @param {HTMLElement} header
 * @param {RunReport} report
 * @param {SideView[]} views
 */
function showReport(header, report, views) {
  const headline = add(header, "h1");
  add(headline, "span", report.outcome === "ok" ? "outcome ok" : "outcome", report.kind ?? report.outcome);
  [report, ...(report.notes ?? [])].forEach(({ message, file, line }, position) => {
    const holder = position === 0 ? headline : add(header, "p", "note");
    add(holder, "span", "message", message ?? "");
    if (line === undefined) return;
    const view = views.findLast((own) => own.side.name === file);
    add(holder, "button", "link", `${file}:${line}`).addEventListener("click", () => view?.showLastAt(line));
    view?.lines.get(line)?.row.classList.add("blamed");
  });
}

function main() {
  /** @type {{report: RunReport, sides: Side[]}} */
  const { report, sides } = JSON.parse(document.getElementById("data")?.textContent ?? "");
  document.title = `${sides.map((side) => side.name).join(" → ")} · ${report.outcome} · mliri`;
  const header = add(document.body, "header");
  const stage = add(document.body, "main", sides.length > 1 ? "pair" : "");
  const views = sides.map((side) => new SideView(stage, side));
  showReport(header, report, views);

  // A run that went wrong opens at its end. `#12` opens at step 12.
  const asked = Number.parseInt(location.hash.slice(1), 10);
  const opening = report.outcome === "ok" ? 0 : Number.POSITIVE_INFINITY;
  let active = views.at(-1);
  /** @param {SideView | undefined} chosen */
  const activate = (chosen) => {
    active = chosen;
    for (const view of views) view.root.classList.toggle("active", view === chosen);
  };
  activate(active);
  for (const view of views) {
    view.show(Number.isNaN(asked) ? opening : view.side.steps.findLastIndex((step) => step.time <= asked));
    view.root.addEventListener("pointerdown", () => activate(view));
    view.root.addEventListener("focusin", () => activate(view));
  }
  /** @type {Record<string, number | undefined>} */
  const moves = { ArrowLeft: -1, ArrowRight: 1, PageUp: -20, PageDown: 20, Home: -1e9, End: 1e9 };
  document.addEventListener("keydown", (event) => {
    const move = moves[event.key];
    if (move === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    active?.show(active.index + move);
  });
}

main();
