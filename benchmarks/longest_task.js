// Notes every task that blocks the page for over 50 ms after the first frame has been drawn.
window.blocks = [];
new MutationObserver(() => (window.firstFrame ??= performance.now())).observe(document, {
  subtree: true,
  attributeFilter: ["data-frame"],
});
new PerformanceObserver((list) => {
  for (const task of list.getEntries()) if (task.startTime > window.firstFrame) window.blocks.push(task.duration);
}).observe({ type: "longtask" });
