// Notes the milliseconds from each arrow key until the browser has rendered the frame that it asked for.
// A key's time is the one at which it reached the browser, so the wait for a busy page counts too.
() => {
  window.steps = [];
  const panel = document.getElementById("graph-panel");
  const waiting = [];
  window.addEventListener("keydown", ({ timeStamp }) => waiting.push(timeStamp), true);
  new MutationObserver(() => {
    if (!panel.dataset.frame.startsWith(`${window.atlas.key.epoch}|`)) return;
    const pressed = waiting.splice(0);
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => window.steps.push(...pressed.map((time) => performance.now() - time));
    port2.postMessage(null);
  }).observe(panel, { attributeFilter: ["data-frame"] });
};
