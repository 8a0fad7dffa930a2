"""A seeded chat corpus for timing, about 0.85 kB a row: python -m tests.benchmarks.corpus ROWS SEED > data.jsonl

It has shared system prompts, several turns, sessions, groups, repeated rows and some text outside ASCII.
"""

import sys

import numpy as np
import orjson

VOCABULARY = 40_000
ACCENTED = ["Straße", "crème", "ΣΟΦΟΣ", "Спасибо", "退款", "🚚", "–", "Iğdır"]


class Prose:
    """Sentences over a made-up vocabulary with Zipf's frequencies."""

    def __init__(self, rng):
        self.rng = rng
        letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
        self.words = np.array(["".join(rng.choice(letters, rng.integers(2, 9))) for _ in range(VOCABULARY)], object)
        weights = 1 / np.arange(1, VOCABULARY + 1)
        self.weights = weights / weights.sum()
        self.sentences = self._sentences()

    def _sentences(self):
        while True:
            words = self.rng.choice(self.words, 240_000, p=self.weights).tolist()
            ends = np.cumsum(self.rng.integers(6, 19, 13_000)).tolist()
            for start, end in zip([0, *ends], ends, strict=False):
                yield " ".join(words[start:end]).capitalize() + ".?."[end % 3]

    def paragraph(self, draw, most):
        gap = "\n\n" if int(draw * 1000) % 3 == 0 else " "
        return gap.join(next(self.sentences) for _ in range(1 + int(draw * most)))


def rows(count, seed):
    rng = np.random.default_rng(seed)
    prose = Prose(rng)
    previous = None
    for number in range(count):
        repeat, system, turns, accent, session, group, *sizes = rng.random(12).tolist()
        if previous and repeat < 0.02:
            *asked, answer = previous["messages"]
            yield previous | {"messages": [*asked, answer | {"content": answer["content"].upper()}]}
            continue
        persona = f"You help the customers of store {int(system * 12)}. Keep every reply short and kind."
        messages = [{"role": "system", "content": persona}] if system < 0.5 else []
        for turn in range(1 + (turns > 0.6) + (turns > 0.8)):
            messages.append({"role": "user", "content": prose.paragraph(sizes[2 * turn], 3)})
            messages.append({"role": "assistant", "content": prose.paragraph(sizes[2 * turn + 1], 6)})
        if accent < 0.1:
            messages[-2]["content"] += " " + ACCENTED[int(accent * 80)]
        previous = {"messages": messages, "metadata": {"topic": f"topic-{int(turns**3 * 20)}"}}
        if session < 0.2:
            previous["metadata"]["session_id"] = f"session-{number // 20}"
        if group < 0.1:
            previous["group_id"] = f"group-{number // 30}"
        yield previous


def write(file, count, seed):
    file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows(count, seed))


if __name__ == "__main__":
    write(sys.stdout.buffer, int(sys.argv[1]), int(sys.argv[2]))
