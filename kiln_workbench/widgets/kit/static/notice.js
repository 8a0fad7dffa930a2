export default {
  render({ model, el }) {
    const content = h("div");
    const dismiss = () => {
      model.set("value", "");
      model.save_changes();
    };
    el.classList.add("kw-notice");
    el.append(content, button("×", dismiss, "quiet", { ariaLabel: "Dismiss" }));
    paintOnChange(model, ["value"], () => {
      content.innerHTML = model.get("value"); // Escaped in the kernel.
      el.hidden = !model.get("value");
      if (content.querySelector(".kw-error")) el.scrollIntoView({ block: "nearest", behavior: "smooth" });
    });
  },
};
