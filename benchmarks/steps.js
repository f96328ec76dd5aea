// Milliseconds from each step of the epoch slider until the browser has rendered the frame.
// The caller holds the mouse down on the thumb, and each step is a move of the pointer, as in a drag.
async ({ epochs, first, last, plain }) => {
  const track = document.querySelector("#epoch-slider .dash-slider-root");
  const thumb = () => document.querySelector("#epoch-slider [role=slider]");
  const panel = document.getElementById("graph-panel");
  const cy = document.getElementById("graph")._cyreg.cy;
  const drawn = (epoch) =>
    new Promise((done) => {
      if (plain) {
        const check = () => (cy.nodes()[0].data("epoch") === epoch ? done() : cy.one("render", check));
        return cy.one("render", check);
      }
      const observer = new MutationObserver(() => panel.dataset.frame.startsWith(`${epoch}|`) && done(observer.disconnect()));
      return observer.observe(panel, { attributeFilter: ["data-frame"] });
    });
  const { left, width, top } = track.getBoundingClientRect();
  const point = (epoch) => ({ clientX: left + (width * (epoch - first)) / (last - first), clientY: top + 2, bubbles: true, pointerId: 1 });
  const times = [];
  for (const epoch of epochs) {
    const [start, finished] = [performance.now(), drawn(epoch)];
    thumb().dispatchEvent(new PointerEvent("pointermove", point(epoch)));
    await finished;
    await new Promise((rendered) => setTimeout(rendered, 0));
    times.push(performance.now() - start);
    await new Promise((later) => setTimeout(later, 80));
  }
  return times;
};
