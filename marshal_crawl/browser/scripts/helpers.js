// What a Tab calls. It lives in a world of its own, which the page's scripts cannot change.
var helpers = (() => {
  let woken = [];
  const root = () => document.scrollingElement ?? document.documentElement;

  function select(selector) {
    if (!/^(\/|\.\/|\()/.test(selector)) return [...document.querySelectorAll(selector)];
    const found = document.evaluate(selector, document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
    return Array.from({ length: found.snapshotLength }, (_, index) => found.snapshotItem(index))
      .map((node) => (node instanceof Element ? node : (node.ownerElement ?? node.parentElement)))
      .filter(Boolean);
  }

  function innerScrollers() {
    return [...document.querySelectorAll("body, body *")].filter(
      (element) =>
        element !== root() &&
        element.clientHeight > 0 &&
        element.scrollHeight > element.clientHeight + 1 &&
        /auto|scroll/.test(getComputedStyle(element).overflowY),
    );
  }

  // An application's window often stands still while one large element in it scrolls.
  function mainScroller() {
    if (!root() || root().scrollHeight > innerHeight + 1) return root();
    const area = (element) => element.clientWidth * element.clientHeight;
    return innerScrollers().sort((a, b) => area(b) - area(a))[0] ?? root();
  }

  const force = (element, styles) => {
    for (const [name, value] of Object.entries(styles)) {
      element.style.setProperty(name, value, "important");
    }
  };

  const overflows = (element) => element.scrollWidth > element.clientWidth + 1;

  function unfoldTables() {
    for (const table of document.querySelectorAll("table")) {
      for (let box = table; box; box = box.parentElement) {
        const scrolls = /auto|scroll/.test(getComputedStyle(box).overflowX);
        if (scrolls && overflows(box)) force(box, { overflow: "visible" });
      }
    }
  }

  // Pages put what only screen readers should get far off to one side.
  const PARKING_DISTANCE = 5000;

  function hideParked() {
    const parked = [...document.querySelectorAll("body *")].filter((element) => {
      const { position, left } = getComputedStyle(element);
      return position === "absolute" && Math.abs(parseFloat(left)) > PARKING_DISTANCE;
    });
    for (const element of parked) force(element, { display: "none" });
  }

  return {
    state: () => document.readyState,

    html(mostCharacters) {
      const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
      const html = doctype + (document.documentElement?.outerHTML ?? "");
      return html.length > mostCharacters ? null : html.toWellFormed();
    },

    // Returns whether anything moved.
    scroll(screens) {
      const scroller = mainScroller();
      if (!scroller) return false;
      const before = scroller.scrollTop;
      const screen = Math.min(scroller.clientHeight, innerHeight);
      scroller.scrollBy({ top: screens * screen, behavior: "instant" });
      return scroller.scrollTop !== before;
    },

    // Returns the point to click, or true if it was covered and is clicked already, or false.
    aim(selector) {
      const element = select(selector).find(
        (each) => each.checkVisibility() && !each.matches(":disabled, [aria-disabled=true]"),
      );
      if (!element) return false;
      element.closest("a, form")?.removeAttribute("target");
      element.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
      const box = element.getBoundingClientRect();
      const point = { x: box.left + box.width / 2, y: box.top + box.height / 2 };
      if (element.contains(document.elementFromPoint(point.x, point.y))) return point;
      element.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
      return true;
    },

    // Returns how many parts it woke, and how many screens to scroll for scripts that load on sight.
    wakeLazyParts() {
      woken = [...document.querySelectorAll("[loading=lazy i]")];
      for (const part of woken) part.loading = "eager";
      const question = new Event("marshal-crawl-notices-scrolling", { cancelable: true });
      const scroller = dispatchEvent(question) ? null : mainScroller();
      const screen = Math.min(scroller?.clientHeight, innerHeight);
      return [woken.length, scroller ? Math.ceil(scroller.scrollHeight / screen) - 1 : 0];
    },

    isLoadingImages: () =>
      [...document.images].some((image) => !image.complete && image.loading !== "lazy"),

    // Also leaves the source as the page made it.
    backToTheStart() {
      for (const part of woken) part.loading = "lazy";
      mainScroller()?.scrollTo({ top: 0, behavior: "instant" });
    },

    async scrollThrough(screens, milliseconds) {
      const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
      const end = performance.now() + milliseconds;
      for (let done = 0; done < screens && performance.now() < end && this.scroll(1); done++) {
        await frame();
      }
    },

    // Returns whether it is a selector.
    hide(selector) {
      try {
        for (const element of select(selector)) if (element.style) force(element, { display: "none" });
        return true;
      } catch {
        return false;
      }
    },

    // What is out of sight may be left out of the layout, and would be blank in a capture.
    layOutEverything() {
      const skipped = [...document.querySelectorAll("body *")].filter(
        (element) => getComputedStyle(element).contentVisibility === "auto",
      );
      for (const element of skipped) force(element, { "content-visibility": "visible" });
    },

    unfoldScrollers() {
      for (const scroller of innerScrollers().reverse()) {
        force(scroller, { "min-height": `${scroller.scrollHeight}px` });
        for (let element = scroller; element; element = element.parentElement) {
          const { position } = getComputedStyle(element);
          force(element, { height: "auto", "max-height": "none", overflow: "visible" });
          if (position === "fixed") force(element, { position: "absolute" });
          if (/fixed|absolute/.test(position)) force(element, { bottom: "auto" });
        }
      }
    },

    // Paper has no scroll bars. Returns how wide the page then is.
    arrangeForPaper(screenWidth) {
      const { documentElement: html, body } = document;
      // Vertical text goes on to further sheets sideways.
      if (!body || getComputedStyle(body).writingMode !== "horizontal-tb") return innerWidth;
      if (mainScroller() !== root()) this.unfoldScrollers();
      // One long line must not shrink the whole page.
      for (const code of [...document.querySelectorAll("pre, pre > code")].filter(overflows)) {
        force(code, { "white-space": "pre-wrap", "overflow-wrap": "anywhere" });
      }
      unfoldTables();
      if (root().scrollWidth > PARKING_DISTANCE) hideParked();
      // What a page hides beside its window, such as a carousel's other slides, is not its content.
      const hides = [html, body].some((each) => /hidden|clip/.test(getComputedStyle(each).overflowX));
      const width = hides ? Math.min(root().scrollWidth, screenWidth) : root().scrollWidth;
      if (width > innerWidth && getComputedStyle(body).direction === "rtl") {
        // Chromium scales a right-to-left sheet off the paper. `contain` keeps the body's direction to it.
        force(body, { direction: "rtl", overflow: "visible" });
        force(html, { direction: "ltr", contain: "style" });
      }
      return width;
    },

    // Returns the window's left edge in the page and the page's height, or null for a broken selector.
    arrange(hidden, traverse) {
      if (hidden && !this.hide(hidden)) return null;
      this.layOutEverything();
      if (traverse) this.unfoldScrollers();
      // A page that is written from the right scrolls, and so overflows, to the left.
      const from = scrollX;
      scrollTo({ left: -Number.MAX_SAFE_INTEGER, behavior: "instant" });
      const left = Math.abs(scrollX);
      scrollTo({ left: from, behavior: "instant" });
      return [left, Math.max(root()?.scrollHeight ?? 0, innerHeight)];
    },
  };
})();
