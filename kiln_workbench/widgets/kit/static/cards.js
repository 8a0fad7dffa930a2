export default {
  render({ model, el }) {
    followClasses(model, el);
    const list = h("div", { className: "kw-cards" });
    let cards = new Map();

    function newCard(key) {
      const open = () => ask(model, "open", { key });
      const card = h("div", { className: "kw-flow", role: "button", tabIndex: 0, onclick: open });
      onKeys(card, { Enter: open, " ": open });
      return card;
    }

    el.append(list);
    // Cards are kept between paints, so that polling takes neither the focus nor a click.
    paintOnChange(model, ["items", "value"], () => {
      const items = model.get("items");
      cards = new Map(items.map(([key]) => [key, cards.get(key) ?? newCard(key)]));
      items.forEach(([key, content], at) => {
        const card = cards.get(key);
        if (card.content !== content) card.innerHTML = card.content = content; // Escaped in the kernel.
        card.ariaPressed = key === model.get("value");
        if (list.children[at] !== card) list.insertBefore(card, list.children[at] ?? null);
      });
      while (list.children.length > items.length) list.lastChild.remove();
    });
  },
};
