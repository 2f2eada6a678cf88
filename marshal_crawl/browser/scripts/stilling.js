// One still picture of a page that changes with time and with scrolling.
var faded = new Set();
var movedDown = [];

function noteFading() {
  const note = (event) => event.propertyName === "opacity" && faded.add(event.target);
  addEventListener("transitionrun", note, true);
}

// What faded in on sight may fade out again when the window leaves it.
function keepWhatFadedIn() {
  const isStacked = (a, b) => a.offsetTop === b?.offsetTop && a.offsetLeft === b.offsetLeft;
  const parts = [...faded].filter(
    (part) =>
      part.getBoundingClientRect().bottom > innerHeight / 2 &&
      // Pop-ups and a carousel's slides fade too, and would cover each other.
      /static|relative/.test(getComputedStyle(part).position) &&
      !isStacked(part, part.previousElementSibling) &&
      !isStacked(part, part.nextElementSibling),
  );
  for (const part of parts) {
    force(part, { opacity: "1", visibility: "visible", transform: "none", transition: "none" });
  }
}

// Returns whether there were any.
function endAnimations() {
  const animations = [document, ...shadowTrees()].flatMap((tree) => tree.getAnimations());
  const byScrolling = animations.filter((each) => !(each.timeline instanceof DocumentTimeline));
  for (const animation of byScrolling) animation.cancel();
  const ending = animations.filter(
    (each) =>
      each.playState === "running" &&
      each.playbackRate &&
      each.effect.getComputedTiming().endTime < Infinity,
  );
  for (const animation of ending) animation.finish();
  return byScrolling.length + ending.length > 0;
}

// Frees from the window what is out of sight or held in it. Returns the elements that are fixed to it.
function layOutEverything() {
  const changes = [];
  const fixed = [];
  for (const box of boxes()) {
    const style = getComputedStyle(box);
    const { position } = style;
    if (style.contentVisibility === "auto") changes.push([box, { "content-visibility": "visible" }]);
    if (style.backgroundAttachment.includes("fixed")) changes.push([box, { "background-attachment": "scroll" }]);
    if (position === "sticky" && style.bottom !== "auto") changes.push([box, { bottom: "auto" }]);
    if (position === "fixed") fixed.push(box);
  }
  for (const change of changes) force(...change);
  return fixed;
}

// Returns "backdrop", "foot" or "head", or null for what is not fixed in the window's sight.
function roleInWindow(element) {
  const { position, zIndex } = getComputedStyle(element);
  const { top, bottom, left, right, height } = element.getBoundingClientRect();
  const isInSight = bottom > 0 && top < innerHeight && right > 0 && left < innerWidth;
  if (position !== "fixed" || element.offsetParent || !isInSight) return null;
  if (zIndex < 0 && height >= innerHeight) return "backdrop";
  return top > innerHeight / 2 ? "foot" : "head";
}

// Left alone, a backdrop would end with the first screen, and a bar at its foot would cover text there.
function spreadOverPage(fixed, height) {
  if (height <= innerHeight) return;
  for (const part of ["::before", "::after"]) {
    const style = document.body && getComputedStyle(document.body, part);
    const isBackdrop = style?.position === "fixed" && style.zIndex < 0;
    if (isBackdrop && parseFloat(style.height) >= innerHeight) addStyles(`body${part} {height: ${height}px;}`);
  }
  for (const element of fixed) {
    const role = roleInWindow(element);
    if (role === "backdrop") force(element, { height: `${height}px`, "max-height": "none" });
    if (role === "foot") force(element, { translate: `0 ${height - innerHeight}px` });
    if (role === "foot") movedDown.push(element);
  }
}
