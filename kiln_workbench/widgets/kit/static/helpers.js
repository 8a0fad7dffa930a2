// Put before every widget's script.

// An element. String children become text nodes, never markup.
function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name in element) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === ""));
  return element;
}

function button(text, onclick, kind = "plain", properties = {}) {
  return h("button", { type: "button", className: `kw-button kw-${kind}`, onclick, ...properties }, text);
}

// Calls the widget's `_on_<action>` in the kernel. Resolves to {result, data}, or to {failed} once the error is shown.
function ask(model, action, fields = {}, buffers = []) {
  const id = Math.random().toString(36);
  return new Promise((resolve) => {
    const listen = (reply, data) => {
      if (reply.id !== id) return;
      model.off("msg:custom", listen);
      resolve({ ...reply, data: data?.[0] });
    };
    model.on("msg:custom", listen);
    model.send({ id, action, fields }, undefined, buffers);
  });
}

function paintOnChange(model, names, paint) {
  for (const name of names) model.on(`change:${name}`, paint);
  paint();
}

// anywidget drops the stock listener for classes, without which a widget could not be shown or hidden once drawn.
function followClasses(model, el) {
  let classes = [];
  paintOnChange(model, ["_dom_classes"], () => {
    el.classList.remove(...classes);
    el.classList.add(...(classes = model.get("_dom_classes")));
  });
}

// JupyterLab would otherwise take these keys as commands for the notebook.
function onKeys(element, handlers) {
  element.dataset.lmSuppressShortcuts = "true";
  element.addEventListener("keydown", (event) => {
    if (event.target !== element || !handlers[event.key]) return;
    event.preventDefault();
    event.stopPropagation();
    handlers[event.key](event);
  });
}

const PARTITIONS = ["train", "validation", "holdout"];
const number = (value) => value.toLocaleString("en-US");
