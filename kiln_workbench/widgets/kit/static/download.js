export default {
  render({ model, el }) {
    followClasses(model, el);
    let status = "";
    const control = button("", async () => {
      paint("Preparing…");
      await save();
      await ask(model, "clear");
      paint("");
    });

    function paint(now) {
      status = now;
      control.textContent = status || model.get("label");
      control.disabled = Boolean(status) || model.get("disabled");
    }

    async function save() {
      const { result: file, failed } = await ask(model, "begin");
      if (failed) return;
      const parts = [];
      for (let offset = 0; offset < file.size; offset += model.get("chunk_bytes")) {
        paint(`Saving ${Math.round((100 * offset) / file.size)}%`);
        const chunk = await ask(model, "chunk", { offset });
        if (chunk.failed) return;
        parts.push(new Blob([chunk.data]));
      }
      const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
      h("a", { href, download: file.name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    }

    el.append(control);
    paintOnChange(model, ["label", "disabled"], () => paint(status));
  },
};
