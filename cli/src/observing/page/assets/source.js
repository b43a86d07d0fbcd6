// The source of one side, with how often each line ran and the values beside it.

/** @import {Origin, Side} from "./data.js" */
import { add, baseName, counted, flawClass } from "./dom.js";

/** The pieces of a line that get a colour: a comment or location, a string, a symbol, and a value or block. */
const TOKENS = /(\/\/.*|^\s*;.*|\bloc\(.*)|("(?:[^"\\]|\\.)*")|(@[\w$.-]+)|([%^][\w$.#-]+)/g;
const TOKEN_CLASSES = ["faint", "string", "symbol", "name"];

/**
 * @param {HTMLElement} parent
 * @param {string} text
 */
function addCode(parent, text) {
  let end = 0;
  for (const match of text.matchAll(TOKENS)) {
    parent.append(text.slice(end, match.index));
    add(parent, "span", TOKEN_CLASSES[match.slice(1).findIndex(Boolean)], match[0]);
    end = match.index + match[0].length;
  }
  parent.append(text.slice(end));
}

/**
 * @param {HTMLElement} parent
 * @param {Origin} origin
 */
export function addOrigin(parent, { file, line, text }) {
  const row = add(parent, "div", "origin");
  add(row, "span", "faint", `${baseName(file)}:${line}  `).title = file;
  add(row, "span", "quotation", text ?? "");
}

/** @param {number} count */
function shortCount(count) {
  return count < 10_000 ? `${count}` : count.toLocaleString("en", { notation: "compact" });
}

export class SourceView {
  /**
   * @param {HTMLElement} parent
   * @param {Side} side
   * @param {(line: number) => void} choose Called for a click on a line.
   */
  constructor(parent, side, choose) {
    this.root = add(parent, "div", "source");
    this.root.style.setProperty("--digits", `${String(side.lineCount).length}`);
    /** @type {Map<number, {row: HTMLElement, values: HTMLElement, origin: Origin | undefined}>} */
    this.lines = new Map();
    const headers = new Set(side.functions.map(({ line }) => line));
    const hottest = side.lines.reduce((most, line) => Math.max(most, line.count ?? 0), 20);
    let lastNumber = 0;
    let lastOrigin;
    for (const { number, text, count, isChanged, origin: position } of side.lines) {
      this.markCut(number - lastNumber - 1);
      lastNumber = number;
      const origin = side.origins[position ?? -1];
      if (origin?.text && origin !== lastOrigin) addOrigin(this.root, origin);
      lastOrigin = origin?.text ? origin : lastOrigin;

      const row = add(this.root, "div", "line");
      row.classList.toggle("unreached", count === 0);
      row.classList.toggle("changed", isChanged === true);
      row.classList.toggle("header", headers.has(number));
      const heat = add(row, "span", "count", count ? shortCount(count) : "");
      heat.style.setProperty("--heat", `${(0.45 * Math.log1p(count ?? 0)) / Math.log1p(hottest)}`);
      if (count !== undefined) heat.title = `${counted(count, "op")} ran here`;
      add(row, "span", "number", `${number}`);
      const body = add(row, "div", "body");
      body.style.setProperty("--indent", `${text.length - text.trimStart().length}`);
      addCode(add(body, "span", "text"), text.trimStart());
      row.addEventListener("click", () => {
        if (getSelection()?.isCollapsed !== false) choose(number);
      });
      this.lines.set(number, { row, values: add(body, "span", "values"), origin });
    }
    this.markCut(side.lineCount - lastNumber);
  }

  /** @param {number} count How many lines are left out here. */
  markCut(count) {
    if (count > 0) add(this.root, "div", "cut", `⋯ ${counted(count, "line")} left out`);
  }

  /**
   * @param {number} line
   * @param {string} className
   */
  mark(line, className) {
    this.lines.get(line)?.row.classList.add(className);
  }

  /**
   * @param {number} line That of the step.
   * @param {{name: string, line: number | null, text: string}[]} values
   */
  show(line, values) {
    for (const shown of this.root.querySelectorAll(".values:not(:empty)")) shown.replaceChildren();
    this.root.querySelector(".line.here")?.classList.remove("here");
    for (const value of values) {
      const beside = this.lines.get(value.line ?? 0)?.values;
      if (beside) add(beside, "span", flawClass(value.text), `${value.name} = ${value.text}`);
    }
    this.mark(line, "here");
    this.reveal(line);
  }

  /**
   * Scrolls the source, and nothing around it, unless the line is well in view.
   * @param {number} line
   */
  reveal(line) {
    const row = this.lines.get(line)?.row;
    if (!row) return;
    const { scrollTop, clientHeight } = this.root;
    const margin = clientHeight / 8;
    const isInView =
      row.offsetTop >= scrollTop + margin && row.offsetTop + row.offsetHeight <= scrollTop + clientHeight - margin;
    if (!isInView) this.root.scrollTop = row.offsetTop - Math.max(clientHeight - row.offsetHeight, 0) / 2;
  }
}
