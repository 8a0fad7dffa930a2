"""Compares code as text. Nothing is run."""

from __future__ import annotations

import re
import textwrap
from collections import Counter

from kiln_workbench.core.scoring.kinds import AnyBlock, Code, ExactBlock, LineCoverage, Score
from kiln_workbench.core.targets import fenced_blocks

_SAME_LANGUAGE = {"py": "python", "rs": "rust", "js": "javascript", "ts": "typescript", "rb": "ruby", "yml": "yaml"}
_SAME_LANGUAGE |= {"c++": "cpp", "sh": "bash", "zsh": "bash", "shell": "bash"}
_STRING = r"""(?s:\"\"\".*?\"\"\"|'''.*?'''|`[^`]*`)|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_COMMENTS = {
    r"(?<!\S)#.*": ("python", "ruby", "bash", "yaml", "toml"),
    r"(?<!\S)//.*|(?s:/\*.*?\*/)": ("rust", "javascript", "typescript", "tsx", "go", "java", "c", "cpp", "cs", "kt"),
    r"--.*|(?s:/\*.*?\*/)": ("sql",),
}


def code(scorer: Code, output: str, target: str) -> Score:
    blocks = fenced_blocks(output)
    wanted_blocks = fenced_blocks(target)
    language = _language(scorer.language or (wanted_blocks[0].language if wanted_blocks else ""))
    bodies = [body for tag, body in blocks if not (scorer.language and tag) or _language(tag) == language]
    if isinstance(scorer.style, AnyBlock):
        return Score.of(bool(bodies), "no fenced code block")
    if not output.strip():
        return Score("invalid", 0.0, "no code in the output")
    # A synthesized target is a block's body with no fence, so a reply may be bare code too.
    given = bodies[0] if bodies else output
    wanted = wanted_blocks[0].body if wanted_blocks else target
    if isinstance(scorer.style, ExactBlock):
        commented_as = language if scorer.style.strip_comments else ""
        same = _lines(given, commented_as) == _lines(wanted, commented_as)
        return Score.of(same or output.strip() == target.strip(), "the code differs from the target")
    if isinstance(scorer.style, LineCoverage):
        given_lines, wanted_lines = (Counter(map(str.strip, _lines(text, ""))) for text in (given, wanted))
        covered = (given_lines & wanted_lines).total() / max(wanted_lines.total(), 1)
        return Score.against(scorer.style.min_coverage, covered, "share of the target's lines")
    given_tokens, wanted_tokens = (set(re.findall(r"\w+|\S", text)) for text in (given, wanted))
    shared = len(given_tokens & wanted_tokens) / len(given_tokens | wanted_tokens)
    return Score.against(scorer.style.min_jaccard, shared, "share of tokens in common")


def _language(tag: str) -> str:
    return _SAME_LANGUAGE.get(tag.lower(), tag.lower())


def _lines(text: str, commented_as: str) -> list[str]:
    """The lines that hold something, with their relative indentation. Code that is all comment keeps its comments."""
    comment = next((pattern for pattern, languages in _COMMENTS.items() if commented_as in languages), None)
    bare = re.sub(f"({_STRING})|{comment}", r"\1", text) if comment else text
    return [line.rstrip() for line in textwrap.dedent(bare if bare.strip() else text).splitlines() if line.strip()]
