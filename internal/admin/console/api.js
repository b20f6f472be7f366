// Calls to the admin API. The token lives in this tab's session storage and
// travels only as a header.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  clear: () => sessionStorage.removeItem("token"),
};

/** A template tag that escapes its values: path`keys/${name}`. */
export function path(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map((value) => encodeURIComponent(value ?? "")));
}

/** Sends a string as it is and any other body as JSON. Answers that are not JSON come back as text. */
export async function call(method, route, body) {
  const response = await fetch("admin/" + route, {
    method,
    headers: { Authorization: "Bearer " + token.get() },
    body: typeof body === "string" ? body : JSON.stringify(body),
  }).catch(() => {
    throw new Error("Toolgate does not answer. Is it running?");
  });
  const isJSON = response.headers.get("Content-Type")?.startsWith("application/json");
  const answer = await (isJSON ? response.json() : response.text());
  if (response.ok) return answer;
  if (response.status === 401) dispatchEvent(new Event("refused"));
  throw new Error(answer.error?.message ?? `The admin API answered ${response.status}.`);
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
