// How a tool call and its result are shown.

import { h, reveal } from "./dom.js";

const BLOCKS = ["command", "code", "content"];

function parse(text) {
  try {
    const value = JSON.parse(text);
    return value?.constructor === Object ? value : null;
  } catch {
    return null;
  }
}

/** Shows every argument: scripts and file contents as blocks, the rest in a line. */
export function showArguments(text) {
  const fields = parse(text);
  if (!fields) return h("pre", reveal(text));
  const entries = Object.entries(fields).map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
  const isBlock = ([name, value]) => BLOCKS.includes(name) || value.length > 100 || value.includes("\n");
  const short = entries.filter((entry) => !isBlock(entry));
  const blocks = entries.filter(isBlock);
  return [
    short.length > 0 && h("div.arguments", short.map(([name, value]) => h("span", h("span.muted", reveal(name), " "), h("code", reveal(value))))),
    blocks.map(([name, value]) => [
      (blocks.length > 1 || !BLOCKS.includes(name)) && h("small.label", reveal(name)),
      h(name === "command" ? "pre.command" : "pre", reveal(value)),
    ]),
  ];
}

/** The text of a chat message, with a placeholder for each part that is not text. */
export function textOf(message) {
  const content = message?.content ?? message?.refusal ?? "";
  return Array.isArray(content) ? content.map((part) => part?.text ?? `[${part?.type}]`).join("\n") : String(content);
}

/** A result without the delimiters that are there for the model. */
export function showResult(message) {
  const text = textOf(message).replace(/^<tool_result[^>]*>\n?([^]*?)\n?<\/tool_result>$/, "$1");
  return text && h("pre.result", text);
}
