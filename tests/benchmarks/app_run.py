"""The whole way through the app on the sample, with the default model. A folder, if given, keeps the screenshots."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from kiln_workbench import Workbench
from tests.widgets.browser import chromium, screenshot, server, visit
from tests.widgets.whole_way import drive, seen

PATIENCE_SECONDS = 1800


def run(folder, pictures):
    """Prints the seconds from the open page to each step, not counting those spent on screenshots."""
    pictures.mkdir(parents=True, exist_ok=True)
    reached, began = {}, 0.0

    def at(step):
        nonlocal began
        arrived = time.monotonic()
        reached[step] = arrived - began
        screenshot(page, pictures / f"{step}.png")
        if step != "jobs-running":  # the job goes on meanwhile
            began += time.monotonic() - arrived

    # This call is all that `kiln-workbench app --no-browser` makes.
    with (
        server("serve_apps(Path('workspace'), 0, False)", folder) as url,
        chromium() as browser,
        visit(browser, url) as page,
    ):
        seen(page, "Load the sample")
        began = time.monotonic()
        verdict = drive(page, folder, at, PATIENCE_SECONDS)
        for tab in ("Adapters", "Logs", "Audit"):
            page.locator(".kw-steps").get_by_role("button", name=tab).click()
            page.wait_for_timeout(2000)
            screenshot(page, pictures / f"{tab.lower()}.png")

    (job,) = Workbench(folder / "workspace").jobs
    print("| Step | Seconds from the open page |\n|---|---:|")
    print("\n".join(f"| {step} | {seconds:.1f} |" for step, seconds in reached.items()))
    print(f"\nThe job took {job.status.elapsed_secs:.1f} s on {job.detail.base_model}. {verdict}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        run(Path(scratch), Path(sys.argv[1] if sys.argv[1:] else Path(scratch, "pictures")))
