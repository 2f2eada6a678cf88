// Finding and restyling a page's elements, for the other scripts of a Tab's world.
var root = () => document.scrollingElement ?? document.documentElement;

// Ends once the page's own observers have been told what is in sight.
function frame() {
  return new Promise((done) => {
    const observer = new IntersectionObserver(() => {
      observer.disconnect();
      setTimeout(done);
    });
    observer.observe(document.documentElement);
  });
}

function select(selector) {
  if (!/^(\/|\.\/|\()/.test(selector)) {
    return [document, ...shadowTrees()].flatMap((tree) => [...tree.querySelectorAll(selector)]);
  }
  const found = document.evaluate(selector, document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
  return Array.from({ length: found.snapshotLength }, (_, index) => found.snapshotItem(index))
    .map((node) => (node instanceof Element ? node : (node.ownerElement ?? node.parentElement)))
    .filter(Boolean);
}

// Those in open shadow trees too. What only marks up words is most of a long page, and is left out.
function boxes(tree = document, found = []) {
  for (const element of tree.querySelectorAll(":not(span, em, strong, b, i, br)")) {
    found.push(element);
    if (element.shadowRoot) boxes(element.shadowRoot, found);
  }
  return found;
}

function shadowTrees() {
  return boxes().flatMap((element) => element.shadowRoot ?? []);
}

function parentBox(element) {
  return element.assignedSlot ?? element.parentElement ?? element.parentNode.host;
}

function force(element, styles) {
  for (const [name, value] of Object.entries(styles)) {
    element.style?.setProperty(name, value, "important");
  }
}

// Unlike `force`, this leaves no trace in the page's HTML.
function addStyles(css) {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`@layer {${css.replaceAll(";", " !important;")}}`);
  document.adoptedStyleSheets.push(sheet);
}

function isTooTall(element) {
  return element.scrollHeight > element.clientHeight + 1;
}

// The root's overflow is the window's, and so is the body's unless the root has one.
function ownOverflow(element) {
  const html = document.documentElement;
  const isWindows =
    element === html || (element === document.body && getComputedStyle(html).overflow === "visible");
  return isWindows ? "visible" : getComputedStyle(element).overflowY;
}

function innerScrollers() {
  return boxes().filter(
    (box) => box.clientHeight > 0 && isTooTall(box) && /auto|scroll/.test(ownOverflow(box)),
  );
}

// A header or a margin may make the window scroll a little, though the page is in a box.
function isWindowStill() {
  return root().scrollHeight < 1.5 * innerHeight;
}

// An application's window often stands still while one large element in it scrolls.
function mainScroller() {
  if (!root() || !isWindowStill()) return root();
  const area = (element) => element.clientWidth * element.clientHeight;
  const least = root().scrollHeight > innerHeight + 1 ? (innerWidth * innerHeight) / 2 : 0;
  const large = innerScrollers().filter((element) => area(element) >= least);
  return large.sort((a, b) => area(b) - area(a))[0] ?? root();
}
