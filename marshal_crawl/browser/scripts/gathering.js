// Remembering the rows that a list takes away while it is scrolled, so that the HTML has them all.
var LEAST_ROWS = 3;
// How long a list may take to draw the rows that have come into sight.
var REDRAW_MILLISECONDS = 500;
var gathering = null;

// What a reader would tell a row by. Lists also rewrite a row's place and classes.
function rowKey(html) {
  const links = (tag) => tag.match(/ (?:href|src)="[^"]*"/g)?.join("") ?? "";
  return html.replace(/<[^>]*>/g, links).replace(/\s+/g, " ").trim();
}

function overlap(a, b) {
  const along = (from, size) =>
    Math.min(a[from] + a[size], b[from] + b[size]) - Math.max(a[from], b[from]) >
    Math.min(a[size], b[size]) / 2;
  return along("top", "height") && along("left", "width");
}

function byUniqueKey(rows) {
  const groups = [...Map.groupBy(rows, (row) => row.key)];
  return new Map(groups.filter(([, same]) => same.length === 1).map(([key, [row]]) => [key, row]));
}

// The children of one element. A row's `top` is its place in the whole list, however that scrolls.
class List {
  shown = [];
  gone = [];
  shift = 0;
  ignoresScrolling = false;

  constructor(element) {
    this.element = element;
    this.path = List.pathOf(element);
  }

  static pathOf(node) {
    const parent = node.parentNode ?? node.host;
    return parent ? `${List.pathOf(parent)}/${node.nodeName}.${node.classList?.[0]}` : "";
  }

  get bottom() {
    return this.shown.reduce((most, row) => Math.max(most, row.top + row.height), -Infinity);
  }

  // Without the rows that were below the last one, such as "Loading".
  get rows() {
    const { bottom } = this;
    const rows = [...this.gone.filter((row) => row.top < bottom), ...this.shown];
    return rows.sort((a, b) => a.top - b.top || a.left - b.left);
  }

  // Unlike a page that has only closed a banner.
  get recycles() {
    const isAlike = (a, b) => a.tagName === b.tagName && a.classList[0] === b.classList[0];
    const isRow = (old) => this.shown.some((row) => row.top > old.top && isAlike(row.element, old.element));
    return this.gone.some(isRow);
  }

  // Returns the element's children, with the HTML of all rows in place of those that it has now.
  get children() {
    const { rows } = this;
    const keys = new Set(rows.map((row) => row.key));
    const isRow = (node) => node.outerHTML && (keys.has(node) || keys.has(rowKey(serialise(node))));
    const nodes = [...this.element.childNodes];
    const others = nodes.filter((node) => !isRow(node));
    const first = Math.max(nodes.findIndex(isRow), 0);
    return [...others.slice(0, first), ...rows.map((row) => row.html ?? row.element), ...others.slice(first)];
  }

  update(rows) {
    const [before, now] = [byUniqueKey(this.shown), byUniqueKey(rows)];
    const moves = [...now].flatMap(([key, row]) => (before.has(key) ? before.get(key).top - row.top : []));
    if (moves.length) this.shift = moves.sort((a, b) => a - b)[moves.length >> 1];
    else if (this.isReplacedInPlace(rows, before)) this.shift = this.bottom - rows[0].top;
    for (const row of rows) row.top += this.shift;

    const keys = new Set(rows.map((row) => row.key));
    const [from, to] = [rows[0].top, rows.at(-1).top + rows.at(-1).height];
    const isFree = (old) =>
      old.top + old.height <= from || old.top >= to || !rows.some((row) => overlap(old, row));
    const isBack = (old) => keys.has(old.key) && old.top + old.height > from;
    const left = this.shown.filter((old) => old.html && !keys.has(old.key));
    this.gone = [...this.gone.filter((old) => !isBack(old)), ...left].filter(isFree);
    this.shown = rows;
  }

  // Placeholders are all alike, and rows that are only edited keep their elements or their links.
  isReplacedInPlace(rows, unique) {
    const [old] = this.shown;
    const link = (row) => row.html?.match(/ href="[^"]*"/)?.[0] ?? Symbol();
    return (
      unique.size >= LEAST_ROWS &&
      rows[0].top + this.shift < old.top + old.height / 2 &&
      this.shown.every((row) => !row.element.isConnected) &&
      link(old) !== link(rows[0])
    );
  }
}

class Gathering {
  lists = new Map();
  snapshots = new WeakMap();
  observer = new MutationObserver((records) => this.notice(records));
  onChange = null;

  constructor() {
    this.scroller = mainScroller();
    this.watch(document);
    this.update(this.boxesIn(document));
  }

  watch(tree) {
    const kinds = { childList: true, characterData: true, attributeFilter: ["href", "src"] };
    this.observer.observe(tree, { subtree: true, ...kinds });
  }

  boxesIn(tree) {
    const all = boxes(tree);
    const shadows = [tree, ...all].flatMap((box) => box.shadowRoot ?? []);
    shadows.forEach((shadow) => this.watch(shadow));
    return [tree, ...all, ...shadows];
  }

  notice(records) {
    const changed = new Set();
    for (const { target } of records) {
      for (let node = target; node && !changed.has(node); node = node.parentNode ?? node.host) {
        changed.add(node);
        this.snapshots.delete(node);
      }
    }
    const added = records.flatMap((record) => [...record.addedNodes]).filter((node) => node.children);
    this.scroller = this.scroller?.isConnected ? this.scroller : mainScroller();
    this.update(new Set([...changed, ...added.flatMap((node) => this.boxesIn(node))]));
  }

  // A list that waits for its next rows often shows only a notice, so one row counts only at the end.
  update(elements, least = 2) {
    const hasShadows = shadowHosts(document).length > 0;
    for (const element of elements) {
      const isKnown = this.lists.has(element);
      if (!element.isConnected || !(isKnown || element.childElementCount >= LEAST_ROWS)) continue;
      const rows = this.measure(element, hasShadows);
      if (rows.length < (isKnown ? least : LEAST_ROWS) || (!isKnown && rows[0].top === rows.at(-1).top)) continue;
      const list = this.lists.get(element) ?? this.listFor(element);
      list.update(rows);
      this.onChange?.(list);
    }
  }

  // Some lists replace their whole element.
  listFor(element) {
    let list = new List(element);
    for (const old of this.orphans ??= [...this.lists.values()].filter((each) => !each.element.isConnected)) {
      if (old.path !== list.path || old.element.isConnected) continue;
      this.lists.delete(old.element);
      list = Object.assign(old, { element });
      break;
    }
    queueMicrotask(() => (this.orphans = null));
    this.lists.set(element, list);
    return list;
  }

  get origin() {
    const { scroller } = this;
    return scroller ? scroller.scrollTop - (scroller === root() ? 0 : scroller.getBoundingClientRect().top) : 0;
  }

  measure(parent, hasShadows) {
    const { origin } = this;
    const rows = [...parent.children].flatMap((element) => {
      const { top, left, width, height } = element.getBoundingClientRect();
      // Lists park their spare rows above the page, or hide them.
      if (!height || top + origin < -innerHeight || !element.checkVisibility({ visibilityProperty: true })) return [];
      const isSection = height > 2 * innerHeight || element.contains(this.scroller);
      if (!isSection && !this.snapshots.has(element)) {
        const html = hasShadows ? serialise(element) : element.outerHTML;
        this.snapshots.set(element, { html, key: rowKey(html) });
      }
      const content = isSection ? { key: element.firstElementChild && element } : this.snapshots.get(element);
      return content.key ? { element, top: top + origin, left, width, height, ...content } : [];
    });
    return rows.sort((a, b) => a.top - b.top || a.left - b.left);
  }

  get recycling() {
    return [...this.lists.values()].filter((list) => list.element.isConnected && list.recycles);
  }

  // Returns the `children` of each list that has lost rows, by the list's element.
  restored() {
    this.update(this.recycling.map((list) => list.element), 1);
    return new Map(this.recycling.map((list) => [list.element, list.children]));
  }

  end() {
    this.observer.disconnect();
  }

  // Returns the lists in sight that draw their rows on demand, or keep room free as if they did.
  onDemand(screen) {
    const { scrollTop, scrollHeight } = this.scroller;
    return [...this.lists.values()].filter((list) => {
      const bottom = list.bottom - list.shift;
      const isInSight = bottom > scrollTop && list.shown[0].top - list.shift < scrollTop + screen;
      if (!isInSight || list.ignoresScrolling || !list.element.isConnected) return false;
      if (list.recycles) return true;
      if (list.shown.some((row) => !row.html)) return false;
      const next = this.textAfter(list.element);
      return (next ? next.getBoundingClientRect().top + this.origin : scrollHeight) - bottom > screen / 2;
    });
  }

  textAfter(element) {
    for (let box = element; box && box !== this.scroller; box = box.parentNode ?? box.host) {
      for (let next = box.nextElementSibling; next; next = next.nextElementSibling) {
        if (next.offsetHeight && next.textContent.trim()) return next;
      }
    }
    return null;
  }

  // Scrolls by a screen, in steps so short that no list skips a row. Returns whether it moved.
  async scroll() {
    const scroller = (this.scroller = mainScroller());
    if (!scroller) return false;
    const screen = Math.min(scroller.clientHeight, innerHeight);
    let done = 0;
    while (done < screen) {
      const lists = this.onDemand(screen);
      const spans = lists.map((list) => Math.max((list.bottom - list.shown[0].top) / 2, screen / 10));
      const step = Math.ceil(Math.min(screen - done, ...spans));
      const before = scroller.scrollTop;
      scroller.scrollBy({ top: step, behavior: "instant" });
      if (scroller.scrollTop === before) break;
      done += step;
      await this.redrawn(lists, scroller.scrollTop + screen);
    }
    return done > 0;
  }

  // Waits for the lists whose rows end above this edge.
  async redrawn(lists, edge) {
    const isShort = (list) => list.bottom - list.shift < edge - list.shown.at(-1).height;
    const waiting = new Set(lists.filter(isShort));
    const drawn = new Promise((done) => {
      this.onChange = (list) => waiting.delete(list) && !waiting.size && done();
      setTimeout(done, waiting.size ? REDRAW_MILLISECONDS : 0);
    });
    await Promise.all([frame(), drawn]);
    for (const list of waiting) list.ignoresScrolling = !list.recycles;
  }
}
