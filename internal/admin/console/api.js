// Calls to the admin API. The token lives in this tab's session storage and
// travels only as a header.

/** Who is signed in: {token, name, role}, or null. */
export const user = {
  get: () => JSON.parse(sessionStorage.getItem("user")),
  set: (value) => sessionStorage.setItem("user", JSON.stringify(value)),
  clear: () => sessionStorage.removeItem("user"),
};

const ROLES = { look: ["admin", "viewer"], change: ["admin"], pay: ["admin", "billing"] };

/** Whether the role may look at conversations, change anything, or pay: give credits, and set teams and prices. */
export const may = (act) => ROLES[act].includes(user.get()?.role);

/** A template tag that escapes its values: path`keys/${name}`. */
export function path(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map((value) => encodeURIComponent(value ?? "")));
}

const PATIENCE = 60000;

/** Returns the response, or throws an error with the API's status, code and param. */
export async function request(method, route, { body, headers, token = user.get()?.token, patience = PATIENCE } = {}) {
  const giveUp = new AbortController();
  const timer = setTimeout(() => giveUp.abort(), patience);
  const response = await fetch("admin/" + route, { method, body, headers: { ...headers, Authorization: "Bearer " + token }, signal: giveUp.signal })
    .catch(() => {
      throw new Error(method === "GET" ? "Toolgate does not answer. Is it running?" : "Toolgate did not answer, so this may or may not have been done. Look before you try again.");
    })
    .finally(() => clearTimeout(timer));
  if (response.ok) return response;
  if (response.status === 401 && token === user.get()?.token) dispatchEvent(new Event("refused"));
  const { message, code, param } = (await response.json().catch(() => null))?.error ?? {};
  throw Object.assign(new Error(message ?? `The admin API answered ${response.status}.`), { status: response.status, code, param });
}

/** Sends and receives JSON. */
export async function call(method, route, body) {
  const response = await request(method, route, { body: JSON.stringify(body) });
  return response.status === 204 ? true : response.json();
}

export const get = (route) => call("GET", route);

/** Follows a list through its pages, until it has at least `enough` items. */
export async function list(route, enough = Infinity) {
  const items = [];
  let next = "";
  do {
    const page = await get(route + (route.includes("?") ? "&" : "?") + path`limit=${Math.min(enough, 1000)}&after=${next}`);
    items.push(...page.data);
    next = page.next;
  } while (next && items.length < enough);
  return { items, more: Boolean(next) };
}

/** Returns what a route sends as a blob of the given type, whatever the bytes look like. */
export async function blob(route, type = "application/octet-stream") {
  const content = await (await request("GET", route, { patience: 10 * PATIENCE })).blob().catch(() => {
    throw new Error("The download broke off, so nothing was saved. The proxy's log has the cause.");
  });
  return content.slice(0, content.size, type);
}

export async function download(route, name) {
  const href = URL.createObjectURL(await blob(route));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), PATIENCE);
}
