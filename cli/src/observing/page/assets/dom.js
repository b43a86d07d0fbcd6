// Everything from the program enters the page through `textContent`, so it stays text.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {HTMLElement} parent
 * @param {Tag} tag
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function add(parent, tag, className = "", text = "") {
  const child = parent.appendChild(document.createElement(tag));
  if (className) child.className = className;
  child.textContent = text;
  return child;
}

/**
 * @param {HTMLElement} parent
 * @param {string} className
 * @param {string} text
 * @param {() => void} action
 */
export function addButton(parent, className, text, action) {
  const button = add(parent, "button", className, text);
  button.addEventListener("click", action);
  return button;
}

/** @param {string} text The spelling of a value. */
export function flawClass(text) {
  return /(^|[ [])(poison|undef|NaN)\b/.test(text) ? "flawed" : "";
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1);
}
