// Runs in every document before its own scripts.
(() => {
  // The page must not rebuild itself when it is measured for paper.
  const paper = matchMedia("print");
  addEventListener("resize", (event) => paper.matches && event.stopImmediatePropagation(), true);

  // These would open connections of their own.
  delete window.RTCPeerConnection;
  delete window.webkitRTCPeerConnection;

  // WebGL wipes a picture once it is on the screen, which would leave a blank on paper.
  HTMLCanvasElement.prototype.getContext = new Proxy(HTMLCanvasElement.prototype.getContext, {
    apply: (original, canvas, [kind, options]) =>
      original.call(canvas, kind, { ...options, preserveDrawingBuffer: true }),
  });

  // Scrolling costs a frame for each screen, so it is spared where no script could notice it.
  let noticesScrolling = false;
  const answer = (question) => {
    if (noticesScrolling || question.composedPath().some((each) => each.onscroll)) question.preventDefault();
  };
  addEventListener("marshal-crawl-notices-scrolling", answer, true);
  const watch = (owner, name, matters) => {
    owner[name] = new Proxy(owner[name], {
      apply(original, self, args) {
        noticesScrolling ||= matters(args);
        return Reflect.apply(original, self, args);
      },
    });
  };
  watch(IntersectionObserver.prototype, "observe", () => true);
  watch(window, "setInterval", () => true);
  watch(EventTarget.prototype, "addEventListener", ([type]) => /^scroll(end)?$/.test(type));
})();
