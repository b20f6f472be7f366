// The only way that the console makes elements. Strings always become text
// nodes, so nothing that a model or a user wrote can become markup.

const SVG = "http://www.w3.org/2000/svg";

/** h("a.button", {href}, "text", child) makes an element. Empty children are skipped. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = tag === "svg" || tag === "path" ? document.createElementNS(SVG, tag) : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  element.handlers = attributes; // looked up at each event, since patch replaces them
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), (event) => element.handlers[name]?.(event));
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

/** Replaces an element's children. */
export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) fragment.append(child);
  }
  element.replaceChildren(fragment);
  return element;
}

const HIDDEN = /([^\P{Cc}\n\t]|[\p{Cf}\u2028\u2029])/u;

/** Spells out characters that are invisible or reorder text, so that a command reads as it runs. */
export function reveal(text) {
  const spell = (character) => "U+" + character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  return text.split(HIDDEN).map((part, i) => (i % 2 ? h("mark", spell(part)) : part));
}

const ICONS = {
  overview: "M4 20V11M10 20V4M16 20v-6M22 20H2",
  sessions: "M4 5h16v14H4zM8 10l3 2-3 2M13 15h3",
  approvals: "M12 3l8 3v6c0 5-3.5 8-8 9-4.5-1-8-4-8-9V6zM9 12l2 2 4-4",
  keys: "M11 13l9-9M17 7l3 3M12 16a4 4 0 1 1-8 0 4 4 0 0 1 8 0z",
  spend: "M12 2v20M17 7c-1-1.5-3-2-5-2-2.5 0-4.5 1.2-4.5 3.3 0 4.7 9.5 2.2 9.5 7.2 0 2.2-2.3 3.5-5 3.5-2.3 0-4.3-.8-5.3-2.5",
  teams: "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4",
  prices: "M3 3h8l10 10-8 8L3 11zM7.5 7.5h.01",
  memory: "M6 3h12v18l-6-4-6 4z",
  pause: "M9 5v14M15 5v14",
  play: "M7 5l12 7-12 7z",
  theme: "M20 14A8 8 0 1 1 10 4a7 7 0 0 0 10 10z",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  undo: "M8 5L4 9l4 4M4 9h10a5 5 0 0 1 0 10h-3",
  plus: "M12 5v14M5 12h14",
  download: "M12 4v11M8 11l4 4 4-4M5 20h14",
};

export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));
}
