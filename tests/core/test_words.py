"""Messages, help, comments and the manual use the user's words."""

import argparse
import re
from importlib import import_module
from pathlib import Path

import pytest

from opreduce.cli import COMMANDS

ROOT = Path(__file__).parents[2]
INSTEAD = {
    r"st(ands?|ood|anding) down": "skipped",
    r"slips?": "typo",
    r"the wheel": "the onnxruntime package",
    r"(un)?gated": "left out, or under an #if",
    r"give CMake": "add to your CMake command",
    r"these needs allow": "what the flags do",
}


@pytest.mark.parametrize("pattern", INSTEAD)
def test_a_word_of_our_own_is_not_used(pattern):
    paths = [*ROOT.glob("opreduce/**/*.*"), *ROOT.glob("docs/*.md"), *ROOT.glob("*.md")]
    texts = {path: path.read_text("utf-8") for path in paths if path.suffix != ".pyc"}
    word = re.compile(r"\b" + pattern.replace(" ", r"\s+") + r"\b", re.IGNORECASE)
    found = [path.relative_to(ROOT).as_posix() for path, text in texts.items() if word.search(text)]
    assert found == [], f"write: {INSTEAD[pattern]}"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_flags_help_stands_alone(name):
    parser = argparse.ArgumentParser(add_help=False)
    import_module("opreduce.cli." + re.sub("[ -]", "_", name)).add_arguments(parser)
    leaning = re.compile(r"^(as for|as in|of the|its|ditto|see|the same)\b|\btoo$")
    assert [one.dest for one in parser._actions if not one.help or leaning.search(one.help)] == []
