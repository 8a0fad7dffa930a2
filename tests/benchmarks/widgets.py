"""From a gesture to the repainted page, in Chromium under Voila: python -m tests.benchmarks.widgets [ROWS ...]

The page's own clock runs from the event to the frame after the new content, with its image decoded.
"""

import argparse
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from kiln_workbench import Workbench
from kiln_workbench.store.settings import Settings
from tests.benchmarks import corpus
from tests.models.tiny import make_tiny_model
from tests.widgets.browser import chromium, click, field, visit, voila

MOVES, SEEDS, PAGES = 20, 3, 10
CHART, STOCK_CHART, FIRST_ROW = 'img[alt^="train: "]', ".widget-output img", ".kw-grid:has(th > input) tbody tr"

TIMED = """async (control, [gesture, value, selector]) => {
  const look = () => document.querySelector(selector);
  const content = () => look()?.src ?? look()?.textContent;
  const before = content();
  const changed = new Promise((resolve, reject) => {
    const observer = new MutationObserver(() => {
      if (content() && content() !== before) resolve(observer.disconnect());
    });
    observer.observe(document.body, { subtree: true, childList: true, attributes: true });
    setTimeout(() => reject(new Error(`${selector} did not change`)), 60000);
  });
  const began = performance.now();
  if (gesture === "key") control.dispatchEvent(new KeyboardEvent("keydown", { key: value, bubbles: true }));
  if (gesture === "type") Object.assign(control, { value }).dispatchEvent(new Event("input", { bubbles: true }));
  if (gesture === "click") control.click();
  await changed;
  await look().decode?.();
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - began;
}"""


def timed(control, watched, gesture="click", value=None):
    return control.evaluate(TIMED, [gesture, value, watched])


def opened(page, kind, rows, watched):
    click(page, "nothing 0")
    page.locator(".kw-panel, .widget-interact").first.wait_for(state="detached")
    return timed(page.get_by_role("button", name=f"{kind} {rows}", exact=True), watched)


def slid(handle, watched):
    return [timed(handle, watched, "key", "ArrowLeft") for _ in range(MOVES)]


def rest(page):
    page.locator(".kw-faded").first.wait_for(state="detached")


def measure(page, rows):
    opened(page, "stock", rows, STOCK_CHART)
    stock = median(slid(page.locator(".noUi-handle"), STOCK_CHART))

    split = opened(page, "split", rows, CHART)
    rest(page)
    moves = sorted(slid(page.get_by_label("End of train"), CHART))
    seeds = []
    for seed in range(SEEDS):
        rest(page)
        seeds.append(timed(field(page, "Seed"), CHART, "type", str(2**64 - 1 - seed)))
    rest(page)

    datasets = opened(page, "datasets", rows, FIRST_ROW)
    pages = [timed(page.get_by_label("Next page").last, FIRST_ROW) for _ in range(PAGES)]
    return {
        "Slider to chart, median": f"{median(moves):,.0f}",
        f"Slider to chart, slowest of {MOVES}": f"{moves[-1]:,.0f}",
        "The same with `interactive` and pyplot, median": f"{stock:,.0f} ({stock / median(moves):.1f}x)",
        "A new seed to chart, median": f"{median(seeds):,.0f}",
        "Opening Split, to its chart": f"{split:,.0f}",
        "Opening Datasets, to its rows": f"{datasets:,.0f}",
        "A page of the grid, median": f"{median(pages):,.0f}",
    }


def make_missing(wb, sizes, folder):
    for rows in sizes:
        if f"rows-{rows}" not in wb.datasets:
            with (folder / "corpus.jsonl").open("wb") as file:
                corpus.write(file, rows, 1)
            wb.datasets.create(f"rows-{rows}", folder / "corpus.jsonl")


def run(sizes, workspace, folder):
    wb = Workbench(workspace or folder / "made")
    (folder / "workspace").symlink_to(wb.root)
    make_missing(wb, sizes, folder)
    settings = Settings.read(wb.root)
    wb.base_model = make_tiny_model(folder / "tiny")  # the list counts tokens, and must not wait for a download
    try:
        cell = f"from tests.benchmarks.widgets_page import page\npage({sizes})"
        with voila(folder, cell) as url, chromium() as browser, visit(browser, url) as page:
            # Imports, of the tokenizer above all, would be charged to whichever size came first.
            opened(page, "datasets", sizes[0], FIRST_ROW)
            page.wait_for_timeout(8000)
            return [measure(page, rows) for rows in sizes]
    finally:
        settings.write(wb.root)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--workspace", type=Path, help="holds, or will hold, datasets named rows-1000 and so on")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        results = run(arguments.sizes, arguments.workspace, Path(folder))
    print("| Milliseconds |", " | ".join(f"{rows:,} rows" for rows in arguments.sizes), "|")
    print("|---|" + "---:|" * len(results))
    for name in results[0]:
        print(f"| {name} |", " | ".join(result[name] for result in results), "|")


if __name__ == "__main__":
    main()
