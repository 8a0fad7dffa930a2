"""The accuracy that docs/overlap.md states for the levels that need no model."""

import pytest

from tests.benchmarks import overlap_quality as cases

pytestmark = pytest.mark.usefixtures("public_data")


def counted(results):
    return [(len(found.intersection(among)), len(among)) for _, _, found, among in results]


def test_banking77():
    declared, punctuation, (near, examples) = counted(cases.banking())
    assert (declared, punctuation) == ((7, 3080), (25, 25))
    assert near <= 0.1 * examples


def test_gsm8k():
    socratic, clean, *planted, clean_wrapped = (found / examples for found, examples in counted(cases.gsm8k()))
    assert socratic == 1
    assert max(clean, clean_wrapped) <= 0.005
    assert min(planted) >= 0.98


def test_templates():
    (documents, _), (drone, _), *sums = counted(cases.templates())
    assert documents == 0
    assert drone <= 2
    assert all(found <= 0.01 * examples for found, examples in sums)


def test_fastchat():
    assert cases.fastchat_components() == 154
