const megabytes = (bytes) => (bytes / 2 ** 20).toFixed(1);

export default {
  render({ model, el }) {
    followClasses(model, el);
    let sending = false;
    let cancelled = false;
    let problem = "";
    const picker = h("input", { type: "file", hidden: true, onchange: () => send([...picker.files]) });
    const choose = button("Choose a file", () => picker.click());
    const cancel = button("Cancel", () => (cancelled = true), "quiet");
    const [title, detail, done] = [h("div", { className: "kw-text" }), h("div"), h("div")];
    const meter = h("div", { className: "kw-bar kw-meter kw-active", role: "progressbar" }, done);
    const zone = h("div", { className: "kw-drop" }, title, meter, choose, detail, cancel, picker);

    function paint() {
      choose.hidden = sending;
      meter.hidden = cancel.hidden = !sending;
      choose.disabled = model.get("disabled");
      detail.className = problem ? "kw-problem" : "kw-muted";
      if (sending) return;
      const received = model.get("received");
      title.replaceChildren(received ? h("b", {}, received) : model.get("label"));
      choose.textContent = received ? "Choose another" : "Choose a file";
      detail.textContent = problem || model.get("hint");
    }

    async function transfer(file) {
      title.textContent = file.name;
      if ((await ask(model, "begin", { name: file.name, size: file.size })).failed) return false;
      const step = model.get("chunk_bytes");
      for (let offset = 0; offset < file.size && !cancelled; offset += step) {
        done.style.width = `${(100 * offset) / file.size}%`;
        detail.textContent = `${megabytes(offset)} of ${megabytes(file.size)} MB`;
        const chunk = await file.slice(offset, offset + step).arrayBuffer();
        if ((await ask(model, "chunk", { offset }, [chunk])).failed) return false;
      }
      return !cancelled;
    }

    async function send(files) {
      picker.value = "";
      if (sending || model.get("disabled") || !files.length) return;
      problem = files.length > 1 ? "Drop one file at a time." : "";
      if (problem) return paint();
      [sending, cancelled, done.style.width, detail.textContent] = [true, false, "0", ""];
      paint();
      const whole = await transfer(files[0]).catch(() => {
        problem = "The browser could not read that. Is it a folder?";
      });
      await ask(model, whole ? "end" : "clear");
      sending = false;
      paint();
    }

    for (const type of ["dragover", "dragleave", "drop"]) {
      zone.addEventListener(type, (event) => {
        event.preventDefault();
        event.stopPropagation();
        zone.classList.toggle("kw-over", type === "dragover");
        if (type === "drop") send([...event.dataTransfer.files]);
      });
    }
    el.append(zone);
    paintOnChange(model, ["label", "hint", "received", "disabled"], paint);
    return () => (cancelled = true);
  },
};
