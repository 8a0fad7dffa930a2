function cell(value, { kind }) {
  if (value === null) return h("td");
  if (kind === "badge") {
    const badges = value.flatMap(([word, tone]) => [h("span", { className: `kw-badge kw-${tone}` }, word), " "]);
    return h("td", { title: value.map(([word]) => word).join(", ") }, badges);
  }
  if (kind === "counts") {
    const counts = value.map((count, at) => h("span", { className: `kw-dot kw-${PARTITIONS[at]}` }, number(count)));
    const title = value.map((count, at) => `${number(count)} ${PARTITIONS[at]}`).join(", ");
    return h("td", { className: "kw-counts", title }, counts);
  }
  return h("td", { className: kind === "text" ? "" : `kw-${kind}`, title: value }, value);
}

export default {
  render({ model, el }) {
    followClasses(model, el);
    const grid = h("div", { className: "kw-grid" });
    const page = () => model.get("_page");
    const goTo = (offset) => offset >= 0 && offset < page().total && ask(model, "page", { offset });
    const turn = (by) => goTo(page().offset + by * page().size);
    const select = (rows, selected) => ask(model, "select", { keys: rows.map((row) => row.key), selected });
    let anchor = null;

    function checkbox(tag, ariaLabel, checked, change) {
      const onclick = (event) => change(event.target.checked, event.shiftKey);
      const box = h("input", { type: "checkbox", ariaLabel, checked, onclick, tabIndex: tag === "th" ? 0 : -1 });
      return h(tag, { onclick: (event) => event.stopPropagation() }, box);
    }

    function line(row, at, rows) {
      const { columns, selectable } = page();
      const open = () => ask(model, "open", { key: row.key });
      const tick = (selected, asRange) => {
        const from = asRange ? rows.findIndex((other) => other.key === anchor) : -1;
        select(from < 0 ? [row] : rows.slice(Math.min(from, at), Math.max(from, at) + 1), selected);
        anchor = row.key;
      };
      const element = h(
        "tr",
        { className: row.open ? "kw-open" : "", ariaSelected: row.selected, tabIndex: at ? -1 : 0, onclick: open },
        selectable && checkbox("td", `Select ${row.key}`, row.selected, tick),
        row.cells.map((value, column) => cell(value, columns[column])),
      );
      element.dataset.place = at;
      onKeys(element, {
        Enter: open,
        " ": (event) => (selectable ? tick(!row.selected, event.shiftKey) : open()),
        ArrowDown: () => element.nextSibling?.focus(),
        ArrowUp: () => element.previousSibling?.focus(),
        ArrowRight: () => turn(1),
        ArrowLeft: () => turn(-1),
      });
      return element;
    }

    function pager({ offset, rows, size, total, selected }) {
      const step = (text, ariaLabel, to, disabled) =>
        button(text, () => goTo(to), "quiet kw-step", { ariaLabel, disabled, "data-place": ariaLabel });
      const atEnd = offset + size >= total;
      return h(
        "div",
        { className: "kw-pager", hidden: total <= size && !selected },
        selected > 0 && h("b", {}, `${number(selected)} selected`),
        selected > 0 && selected < total && button(`Select all ${number(total)}`, () => ask(model, "select_all"), "quiet"),
        selected > 0 && button("Clear", () => ask(model, "clear"), "quiet"),
        h("span", { className: "kw-range" }, `${number(offset + 1)}–${number(offset + rows.length)} of ${number(total)}`),
        step("«", "First page", 0, !offset),
        step("‹", "Previous page", Math.max(offset - size, 0), !offset),
        step("›", "Next page", offset + size, atEnd),
        step("»", "Last page", Math.floor((total - 1) / size) * size, atEnd),
      );
    }

    function paint() {
      const { columns, rows = [], selectable } = page();
      if (!rows.length) return grid.replaceChildren(h("div", { className: "kw-empty" }, model.get("empty")));
      const focused = grid.contains(document.activeElement) && document.activeElement.closest("[data-place]");
      const titles = columns.map(({ title, kind, width }) =>
        h("th", { className: kind === "number" ? "kw-number" : "", style: width ? `width:${width}px` : "" }, title),
      );
      const all = selectable && checkbox("th", "Select this page", rows.every((row) => row.selected), (on) => select(rows, on));
      const head = h("thead", {}, h("tr", {}, all, titles));
      // In a narrow cell the table scrolls, since the columns that share what is left would vanish.
      const style = `min-width:${columns.reduce((sum, { width }) => sum + (width ?? 100), 0)}px`;
      grid.replaceChildren(h("table", { className: "kw-table", style }, head, h("tbody", {}, rows.map(line))), pager(page()));
      if (!focused) return;
      const same = grid.querySelector(`[data-place="${focused.dataset.place}"]`) ?? grid.querySelector("tbody tr");
      same.focus({ preventScroll: true });
    }

    el.append(grid);
    paintOnChange(model, ["_page", "empty"], paint);
  },
};
