// Paper has no scroll bars, and no window for anything to be fixed to.

// Pages put what only screen readers should get far off to one side.
var PARKING_DISTANCE = 5000;

function isTooWide(element) {
  return element.scrollWidth > element.clientWidth + 1;
}

function unfoldTables() {
  for (const table of boxes().filter((box) => box.localName === "table")) {
    for (let box = table; box; box = parentBox(box)) {
      const scrolls = /auto|scroll/.test(getComputedStyle(box).overflowX);
      if (scrolls && isTooWide(box)) force(box, { overflow: "visible" });
    }
  }
}

function hideParked() {
  const parked = [...document.querySelectorAll("body *")].filter((element) => {
    const { position, left } = getComputedStyle(element);
    return position === "absolute" && Math.abs(parseFloat(left)) > PARKING_DISTANCE;
  });
  for (const element of parked) force(element, { display: "none" });
}

// Chromium repeats what is fixed on every sheet, on top of the text.
function printOnce(element) {
  const role = roleInWindow(element);
  if (role === "foot") force(element, { position: "relative", inset: "auto" });
  if (role !== "head") return;
  const { width, height } = getComputedStyle(element);
  const before = element.getBoundingClientRect();
  force(element, { position: "absolute" });
  const after = element.getBoundingClientRect();
  if (["x", "y", "width", "height"].every((measure) => before[measure] === after[measure])) return;
  // It is now placed against an ancestor.
  force(element, { width, height });
  const { x, y } = element.getBoundingClientRect();
  force(element, { translate: `${before.x - x}px ${before.y - y}px` });
}

Object.assign(helpers, {
  charactersOnShow() {
    const html = document.documentElement;
    return html?.checkVisibility() ? (html.innerText?.length ?? 0) : 0;
  },

  // Returns how wide the page then is.
  arrangeForPaper(screenWidth) {
    const { documentElement: html, body } = document;
    // The scale is worked out for this paper and these margins.
    addStyles("@page {size: auto; margin: 1cm;}");
    // Vertical text goes on to further sheets sideways.
    if (!body || getComputedStyle(body).writingMode !== "horizontal-tb") return innerWidth;
    // What a page hides beside its window, such as a carousel's other slides, is not its content.
    const hides = [html, body].some((each) => /hidden|clip/.test(getComputedStyle(each).overflowX));
    for (const element of movedDown) element.style.removeProperty("translate");
    endAnimations();
    // One long line must not shrink the whole page.
    for (const code of [...document.querySelectorAll("pre, pre > code")].filter(isTooWide)) {
      force(code, { "white-space": "pre-wrap", "overflow-wrap": "anywhere" });
    }
    unlockPage();
    unfoldScrollers();
    unfoldTables();
    layOutEverything().forEach(printOnce);
    endAnimations();
    if (root().scrollWidth > PARKING_DISTANCE) hideParked();
    const width = hides ? Math.min(root().scrollWidth, screenWidth) : root().scrollWidth;
    if (width > innerWidth && getComputedStyle(body).direction === "rtl") {
      // Chromium scales a right-to-left sheet off the paper. `contain` keeps the body's direction to it.
      force(body, { direction: "rtl", overflow: "visible" });
      force(html, { direction: "ltr", contain: "style" });
    }
    return width;
  },
});
