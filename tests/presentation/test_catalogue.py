"""Every message in the source has its translation, and no translation is left over."""

import re
from functools import cache
from pathlib import Path

import pytest
from babel.messages.extract import extract_from_dir

import pipeline
from pipeline.presentation.catalogue import LANGUAGES, messages

OTHERS = [language for language in LANGUAGES if language != "en"]


@cache
def in_source():
    methods = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]
    keywords = {"_": None, "N_": None, "gettext": None, "ngettext": (1, 2)}
    found = extract_from_dir(Path(pipeline.__file__).parent, methods, {"**.html": {"silent": "no"}}, keywords)
    return dict.fromkeys(message for _, _, message, _, _ in found)


def places(texts):
    return [sorted(re.findall(r"%\(\w+\)s", text)) for text in ([texts] if isinstance(texts, str) else texts)]


@pytest.mark.parametrize("language", OTHERS)
def test_the_catalogue_has_just_the_messages_of_the_source(language):
    assert {message.id for message in messages(language) if message.id and message.string} == set(in_source())


@pytest.mark.parametrize("language", OTHERS)
def test_a_translation_has_the_same_placeholders(language):
    assert [m.id for m in messages(language) if m.id and places(m.id) != places(m.string)] == []
