// Where the reader is. All of it is in the address, so Back, reloading and links work.

/** Reads #/page/id?query. An id that cannot be decoded stays as it is, and so is not found. */
export function place() {
  const [, page, id, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)/s);
  const decode = (text) => {
    try {
      return decodeURIComponent(text);
    } catch {
      return text;
    }
  };
  return { page: page || "overview", id: decode(id), query: new URLSearchParams(query) };
}

/** The address of a page. Parameters that are null or undefined are left out. */
export function address(page, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null)));
  return `#/${page}${query && "?" + query}`;
}

/** Notes a parameter of the present page, without a new entry in the history. */
export function remember(name, value) {
  const { page, id, query } = place();
  history.replaceState(history.state, "", address(id ? `${page}/${encodeURIComponent(id)}` : page, { ...Object.fromEntries(query), [name]: value || null }));
}

/** Notes what Back should bring back and a link should not, in history.state. */
export const bookmark = (values) => history.replaceState({ ...history.state, ...values }, "");
