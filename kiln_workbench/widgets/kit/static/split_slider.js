const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export default {
  render({ model, el }) {
    followClasses(model, el);
    const parts = PARTITIONS.map((name) => h("span", { className: `kw-${name}` }));
    const keys = PARTITIONS.map((name) => h("span", { className: `kw-dot kw-${name}` }));
    const handles = ["End of train", "Start of holdout"].map((ariaLabel) =>
      h("div", { className: "kw-handle", role: "slider", tabIndex: 0, ariaLabel, ariaValueMin: 1, ariaValueMax: 99 }),
    );
    const track = h("div", { className: "kw-track" }, parts, handles);
    const cuts = () => [model.get("value")[0], model.get("value")[0] + model.get("value")[1]];

    // A handle pushes the other ahead of it, and neither reaches an end.
    function move(which, to) {
      const at = clamp(Math.round(to), 1, 99);
      const [first, second] = which ? [Math.min(cuts()[0], at), at] : [at, Math.max(cuts()[1], at)];
      model.set("value", [first, second - first]);
      model.save_changes();
    }

    function percentAt(event) {
      const { left, width } = track.getBoundingClientRect();
      return (100 * (event.clientX - left)) / width;
    }

    track.onpointerdown = (event) => {
      const which = Number(percentAt(event) > (cuts()[0] + cuts()[1]) / 2);
      event.preventDefault();
      handles[which].focus();
      track.setPointerCapture(event.pointerId);
      track.onpointermove = (moved) => move(which, percentAt(moved));
      if (!handles.includes(event.target)) move(which, percentAt(event));
    };
    track.onlostpointercapture = () => (track.onpointermove = null);
    handles.forEach((handle, which) => {
      const by = (step) => () => move(which, cuts()[which] + step);
      onKeys(handle, {
        ArrowLeft: by(-1), ArrowDown: by(-1), ArrowRight: by(1), ArrowUp: by(1),
        PageDown: by(-10), PageUp: by(10), Home: by(-100), End: by(100),
      });
    });

    el.append(track, h("div", { className: "kw-legend" }, keys));
    paintOnChange(model, ["value"], () => {
      [...model.get("value"), 100 - cuts()[1]].forEach((percent, at) => {
        parts[at].style.width = `${percent}%`;
        keys[at].replaceChildren(h("b", {}, `${percent}%`), ` ${PARTITIONS[at]}`);
      });
      cuts().forEach((cut, at) => {
        handles[at].style.left = `${cut}%`;
        handles[at].ariaValueNow = cut;
      });
    });
  },
};
