"""Making reward groups for GRPO by sampling answers to a dataset's train prompts."""

from __future__ import annotations

from collections.abc import Callable

from ipywidgets import BoundedIntText, GridBox, Text

from kiln_workbench.api.dataset import Dataset
from kiln_workbench.api.overlap import free_name
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.choices import ScorerField, model_options, name_in
from kiln_workbench.widgets.context import Context


class SamplingForm(kit.Panel):
    def __init__(self, wb: Workbench, context: Context, on_made: Callable[[Dataset], object]) -> None:
        super().__init__()
        self._wb, self._context, self._made = wb, context, on_made
        self.name, self.k = Text(), BoundedIntText(4, min=2, max=128)
        self.max_prompts, self.reward = Text(placeholder="All"), ScorerField("Reward")
        self.model = kit.Choice(lambda _: None)
        self.submit = kit.button("Sample groups", self._sample)
        fields = [
            kit.field("Sample from", self.model),
            kit.field("Answers to each prompt", self.k),
            kit.field("Most prompts", self.max_prompts),
            self.reward,
            kit.field("New dataset", self.name),
        ]
        about = "Answers each train prompt several times and rewards each answer. Keep this page open until it is done."
        self.set_body(html.muted(about), GridBox(fields).add_class("kw-fields"), self.submit, self.notice)

    def refresh(self) -> None:
        self.model.offer(model_options(self._wb))
        self.name.placeholder = free_name(f"{self._context.dataset}-groups", self._wb.datasets)

    def _sample(self) -> None:
        names = self._context.dataset, name_in(self.name)
        options = {
            "k": self.k.value,
            "max_prompts": self.max_prompts.value.strip() or None,
            "reward": self.reward.scorer(),
            "adapter": self.model.value,
        }
        self.run(
            lambda progress: self._wb.sample_groups(*names, progress=progress, **options),
            self._made,
            label="Sampling answers",
            disable=[self.submit],
        )
