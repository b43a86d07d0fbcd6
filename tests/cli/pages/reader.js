// What the tests of the page do in it, as a reader would.

export const all = (selector) => [...document.querySelectorAll(selector)];
export const texts = (selector) => all(selector).map((node) => node.textContent.trim());
export const press = (key) => document.dispatchEvent(new KeyboardEvent("keydown", { key }));

/** Clicks the link of the remark that has these words. */
export function follow(words) {
  const message = all(".message").find((node) => node.textContent.includes(words));
  message.parentElement.querySelector(".link").click();
}

export function choose(selector, index) {
  const select = document.querySelector(selector);
  select.selectedIndex = index;
  select.dispatchEvent(new Event("change"));
}

/** The line of the shown step, its thread, and its results and operands without their types. */
export function shown(side = "") {
  const bindings = texts(`${side} :is(.results, .operands) .binding`).map((text) => text.split(" : ")[0]);
  return [...texts(`${side} .line.here .number`), ...texts(`${side} .thread`), ...bindings].join("; ");
}
