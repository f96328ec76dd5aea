// Notes the time just after the first frame has been rendered.
new MutationObserver(() => setTimeout(() => (window.firstGraph ??= Date.now()), 0)).observe(document, {
  subtree: true,
  attributeFilter: ["data-frame"],
});
