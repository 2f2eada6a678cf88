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

function unfoldScrollers() {
  // The document of a frame from another origin cannot be measured.
  for (const frame of boxes().filter((box) => box.localName === "iframe" && isOnShow(box))) {
    const inner = frame.contentDocument?.scrollingElement;
    if (!inner || frame.scrolling === "no" || frame.clientHeight < 2) continue;
    if (inner.scrollHeight <= frame.clientHeight + 1) continue;
    const height = inner.scrollHeight + frame.offsetHeight - frame.clientHeight;
    unfold(frame);
    force(frame, { "min-height": `${height}px` });
  }
  // A strip that scrolls sideways is often a few pixels too tall.
  const hidesLines = (box) => box.localName !== "select" && box.scrollHeight > box.clientHeight + 8;
  innerScrollers().filter(hidesLines).filter(isOnShow).reverse().forEach(unfold);
}
