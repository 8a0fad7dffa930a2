export default {
  render({ model }) {
    // JupyterLab's URL is its own, and its kernel outlives a reload anyway.
    const ownsUrl = "voila" in document.body.dataset;
    const listening = new AbortController();
    let restored = false;

    function write() {
      if (ownsUrl && restored) history.replaceState(null, "", `#${new URLSearchParams(model.get("state"))}`);
    }

    async function announce() {
      const saved = ownsUrl ? Object.fromEntries(new URLSearchParams(location.hash.slice(1))) : {};
      await ask(model, "show", { saved });
      restored = true;
      write();
    }

    const toggle = () => (document.hidden ? ask(model, "hide") : announce());
    document.addEventListener("visibilitychange", toggle, { signal: listening.signal });
    window.addEventListener("hashchange", announce, { signal: listening.signal });
    model.on("change:state", write);
    announce();
    return () => listening.abort();
  },
};
