// The HTML of a page as it is shown: with its open shadow trees, and the rows that lists have lost.

// A copy in here runs none of a custom element's code.
var inert = document.implementation.createHTMLDocument();

function shadowHosts(top) {
  const hosts = [top, ...top.querySelectorAll("*")].filter((element) => element.shadowRoot);
  return hosts.flatMap((host) => [host, ...shadowHosts(host.shadowRoot)]);
}

// `lists` has the nodes and pieces of HTML that stand for an element's children.
function serialise(top, lists = new Map()) {
  const hosts = shadowHosts(top);
  const slots = [top, ...hosts.map((host) => host.shadowRoot)].flatMap((tree) => [...tree.querySelectorAll("slot")]);
  // All else is left to the browser's own, much faster serialiser.
  const special = new Set();
  for (const each of [...hosts, ...slots, ...lists.keys()]) {
    for (let node = each; node && !special.has(node); node = node.parentNode ?? node.host) special.add(node);
  }
  const all = (nodes) => Array.from(nodes, one).join("");
  const inside = (node) => all(lists.get(node) ?? node.childNodes);

  function one(node) {
    if (typeof node === "string") return node;
    if (node.nodeType === Node.COMMENT_NODE) return `<!--${node.data}-->`;
    if (node.nodeType !== Node.ELEMENT_NODE) return node.data.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
    if (!special.has(node)) return node.outerHTML;
    if (node.localName === "slot" && node.getRootNode().host) {
      return node.assignedNodes().length ? all(node.assignedNodes()) : inside(node);
    }
    const tags = inert.importNode(node, false).outerHTML;
    const end = tags.endsWith(`</${node.localName}>`) ? tags.lastIndexOf("</") : tags.length;
    const unslotted = () => all([...node.childNodes].filter((child) => !child.assignedSlot));
    const content = node.shadowRoot ? `<shadow-root>${inside(node.shadowRoot)}</shadow-root>${unslotted()}` : inside(node);
    return tags.slice(0, end) + content + tags.slice(end);
  }
  return one(top);
}
