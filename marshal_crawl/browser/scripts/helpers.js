// What a Tab calls. It lives in a world of its own, which the page's scripts cannot change.
var helpers = (() => {
  let woken = [];
  // The page as it was at the end of its scrolling, if going back loses rows.
  let scrolled = null;
  const whole = () => (document.documentElement ? serialise(document.documentElement, gathering?.restored()) : "");

  return {
    state: () => document.readyState,

    html(mostCharacters) {
      const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
      const html = doctype + (scrolled ?? whole());
      return html.length > mostCharacters ? null : html.toWellFormed();
    },

    // From now on, `html` keeps the rows that lists take away.
    gather() {
      gathering?.end();
      gathering = new Gathering();
    },

    recycles: () => gathering?.recycling.length > 0,

    // Returns whether anything moved.
    async scroll() {
      if (gathering) return gathering.scroll();
      const scroller = mainScroller();
      if (!scroller) return false;
      const before = scroller.scrollTop;
      const screen = Math.min(scroller.clientHeight, innerHeight);
      scroller.scrollBy({ top: screen, behavior: "instant" });
      const hasMoved = scroller.scrollTop !== before;
      if (hasMoved) await frame();
      return hasMoved;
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
      if (element.contains(element.getRootNode().elementFromPoint(point.x, point.y))) return point;
      element.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, composed: true }));
      return true;
    },

    // Returns how many parts it woke, and how many screens to scroll for scripts that load on sight.
    wakeLazyParts() {
      woken = boxes().filter((part) => part.loading === "lazy" && part.hasAttribute("loading"));
      for (const part of woken) part.loading = "eager";
      const question = new Event("marshal-crawl-notices-scrolling", { cancelable: true, composed: true });
      const isWatched = !(mainScroller() ?? window).dispatchEvent(question);
      if (isWatched) unlockBody();
      const scroller = isWatched ? mainScroller() : null;
      const screen = Math.min(scroller?.clientHeight, innerHeight);
      return [woken.length, scroller ? Math.ceil(scroller.scrollHeight / screen) - 1 : 0];
    },

    isLoadingImages: () =>
      boxes().some((box) => box.localName === "img" && !box.complete && box.loading !== "lazy"),

    // Also leaves the source as the page made it.
    async backToTheStart() {
      for (const part of woken) part.loading = "lazy";
      if (this.recycles()) scrolled = whole();
      gathering?.end();
      gathering = null;
      mainScroller()?.scrollTo({ top: 0, behavior: "instant" });
      // The first screen may have to fade in again.
      if (faded.size) await frame().then(frame);
    },

    // Returns whether it got to the end in time.
    async scrollThrough(screens, milliseconds) {
      noteFading();
      const end = performance.now() + milliseconds;
      // Gathering is costly, so for a picture alone it waits for a sign that rows are replaced.
      const sign = new MutationObserver((records) => {
        if (!gathering && records.some((each) => !each.addedNodes.length || each.removedNodes.length)) this.gather();
      });
      if (!gathering) sign.observe(document, { subtree: true, childList: true, characterData: true });
      let done = 0;
      while (done < screens && performance.now() < end && (await this.scroll())) done++;
      sign.disconnect();
      return done === screens || performance.now() < end;
    },

    dissolveFrameset,

    // Returns whether it is a selector.
    hide(selector) {
      try {
        for (const element of select(selector)) force(element, { display: "none" });
        return true;
      } catch {
        return false;
      }
    },

    // Returns the window's left edge in the page and the page's height, or null for a broken selector.
    async arrange(hidden, traverse) {
      if (hidden && !this.hide(hidden)) return null;
      if (!root()) return [0, innerHeight];
      scrollTo({ top: 0, behavior: "instant" });
      keepWhatFadedIn();
      // The compositor lets go of an animation a frame later.
      if (endAnimations()) await frame().then(frame);
      const fixed = layOutEverything();
      unlockPage();
      if (traverse) unfoldScrollers();
      else if (isWindowStill()) unfoldScrollers(isPane);
      const height = Math.max(root().scrollHeight, innerHeight);
      spreadOverPage(fixed, height);
      // A page that is written from the right scrolls, and so overflows, to the left.
      const from = scrollX;
      scrollTo({ left: -Number.MAX_SAFE_INTEGER, behavior: "instant" });
      const left = Math.abs(scrollX);
      scrollTo({ left: from, behavior: "instant" });
      return [left, height];
    },
  };
})();
