// Brings what is on the page in line with a fresh drawing, and touches only what
// differs. So focus, selection, scroll positions and open details survive.
//
// An element with data-key is matched by it, wherever it has moved. One that also
// has data-own looks after its own contents, and stays as it is.

const keyOf = (node) => node.nodeName + "/" + (node.dataset?.key ?? node.classList?.[0] ?? "");

export function patch(parent, drawing) {
  const focused = document.activeElement;
  patchChildren(parent, drawing);
  if (document.activeElement !== focused && focused.isConnected) focused.focus({ preventScroll: true });
}

function patchChildren(parent, drawing) {
  const present = Map.groupBy(parent.childNodes, keyOf);
  const children = [...drawing.childNodes].map((fresh) => {
    const old = present.get(keyOf(fresh))?.shift();
    return old ? patchNode(old, fresh) : fresh;
  });
  for (const gone of [...present.values()].flat()) gone.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

function patchNode(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (!old.hasAttribute("data-own")) {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) patchAttribute(old, name, fresh);
    old.handlers = fresh.handlers;
    patchChildren(old, fresh);
  }
  return old;
}

function patchAttribute(old, name, fresh) {
  const value = fresh.getAttribute(name);
  if (name === "open" || name === "disabled" || value === old.getAttribute(name)) return; // those two are the reader's doing
  if (name === "style") old.style.cssText = fresh.style.cssText; // the content security policy forbids the attribute
  else if (value === null) old.removeAttribute(name);
  else old.setAttribute(name, value);
}
