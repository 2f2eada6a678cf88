// Making boxes as tall as what they hold.
function unfold(box) {
  const below = [...(box.parentElement?.children ?? [])].filter(
    (sibling) =>
      getComputedStyle(sibling).position === "absolute" &&
      sibling.offsetTop >= box.offsetTop + box.offsetHeight,
  );
  force(box, { "min-height": `${box.scrollHeight}px` });
  for (let element = box; element; element = parentBox(element)) {
    const { position, overflowY } = getComputedStyle(element);
    // A closed menu stays closed.
    if (element.clientHeight === 0 && overflowY !== "visible") break;
    if (element !== box && !isTooTall(element) && position !== "fixed") continue;
    force(element, { height: "auto", "max-height": "none", overflow: "visible" });
    if (position === "fixed") force(element, { position: "absolute" });
    if (/fixed|absolute/.test(position)) force(element, { bottom: "auto" });
  }
  // A footer that is placed against the window's edge would now lie across the text.
  if (below.length) force(box, { "anchor-name": "--unfolded" });
  for (const footer of below) force(footer, { top: "anchor(--unfolded bottom)", bottom: "auto" });
}

// The body may be held to the window's size, as it is while a dialog locks scrolling.
function unlockBody() {
  const { body } = document;
  if (!body) return;
  const isFixed = getComputedStyle(body).position === "fixed";
  if (!isTooTall(body) && body.offsetHeight <= innerHeight) return;
  if (isFixed) addStyles("body {position: absolute; top: 0; bottom: auto;}");
  if (ownOverflow(body) === "visible" || !isTooTall(body)) return;
  addStyles(`body {min-height: ${body.scrollHeight}px; overflow: visible;}`);
}

// Or a box of the window's size holds the page, and a script does the scrolling.
function unlockPage() {
  unlockBody();
  for (const box of document.elementsFromPoint(innerWidth / 2, innerHeight / 2)) {
    const isShut =
      /hidden|clip/.test(ownOverflow(box)) &&
      Math.abs(box.offsetHeight - innerHeight) < 2 &&
      box.scrollHeight > 1.5 * innerHeight &&
      (isWindowStill() || getComputedStyle(box).position === "fixed") &&
      box.innerText.length > document.body?.innerText.length / 2;
    if (isShut) unfold(box);
  }
}

function isOnShow(element) {
  const { left, right } = element.getBoundingClientRect();
  const isVisible = element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
  return isVisible && right > 0 && left < root().scrollWidth;
}

// A frameset is always as tall as the window, so one that cuts off a frame becomes a grid of iframes.
// Returns whether it did.
function dissolveFrameset() {
  const old = document.body;
  if (old?.localName !== "frameset" || ![...old.querySelectorAll("frame")].some(wholeHeight)) return false;
  const sizes = new Map(boxes().map((box) => [box, box.getBoundingClientRect()]));
  const fill = (box, frameset) => {
    const parts = [...frameset.children].filter((part) => /^frame(set)?$/.test(part.localName) && sizes.get(part).width);
    const firstRow = parts.filter((part) => sizes.get(part).top === sizes.get(parts[0]).top);
    const columns = firstRow.map((part) => `minmax(0, ${sizes.get(part).width}fr)`).join(" ");
    force(box, { display: "grid", margin: "0", "grid-template-columns": columns });
    for (const part of parts) {
      if (part.localName === "frameset") {
        fill(box.appendChild(document.createElement("div")), part);
        continue;
      }
      const frame = document.createElement("iframe");
      for (const attribute of part.attributes) frame.setAttributeNode(attribute.cloneNode());
      frame.src = part.contentDocument?.URL ?? part.src;
      force(frame, { border: "0", width: "100%", height: "100%", "min-height": `${sizes.get(part).height}px` });
      frame.wasFrame = true;
      box.append(frame);
    }
  };
  const body = document.createElement("body");
  fill(body, old);
  old.replaceWith(body);
  return true;
}

// Returns the height at which a frame shows its whole document, or 0 if it does so already.
function wholeHeight(frame) {
  const inner = frame.contentDocument?.scrollingElement?.scrollHeight ?? frame.documentHeight;
  const isCut = frame.scrolling !== "no" && frame.clientHeight > 1 && inner > frame.clientHeight + 1;
  return isCut ? inner + frame.offsetHeight - frame.clientHeight : 0;
}

// What holds the page in a window that stands still, unlike a box in the page.
function isPane(box) {
  const isLarge = box.offsetWidth * box.offsetHeight >= (innerWidth * innerHeight) / 3;
  return box.wasFrame || isLarge;
}

function unfoldScrollers(isWanted = () => true) {
  const frames = boxes().filter((box) => box.localName === "iframe" && isOnShow(box) && isWanted(box));
  // A strip that scrolls sideways is often a few pixels too tall.
  const hidesLines = (box) => box.localName !== "select" && box.scrollHeight > box.clientHeight + 8;
  for (const frame of frames) {
    const height = wholeHeight(frame);
    if (!height) continue;
    unfold(frame);
    force(frame, { "min-height": `${height}px` });
  }
  innerScrollers().filter(hidesLines).filter(isOnShow).filter(isWanted).reverse().forEach(unfold);
}
