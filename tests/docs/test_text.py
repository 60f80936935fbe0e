"""What the pages name exists: commands, options, variables, files and headings."""

import json
import re
import shlex
from importlib import import_module
from itertools import takewhile

import pytest
import yaml

from auditor.cli import COMMANDS
from auditor.cli.parsing import Positional, parse
from auditor.profile import builtin_names
from tests.docs.pages import PAGES, blocks, prose

OPTIONS = {name: import_module(f"auditor.cli.{name}").Options for name in COMMANDS}

each_page = pytest.mark.parametrize("page", PAGES)


def flags_of(command):
    return {
        "--" + name.replace("_", "-")
        for name, field in OPTIONS[command].model_fields.items()
        if not any(isinstance(mark, Positional) for mark in field.metadata)
    }


def command_lines(page):
    """The words after `auditor`, up to the shell's next operator."""
    script = "".join(blocks(page, "sh", "console")).replace("\\\n", "")
    for line in re.findall(r"(?<!\S)auditor (\w.*)", script):
        words = shlex.split(line, comments=True)
        yield list(takewhile(lambda word: word[0] not in "|&>;", words))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_command_lines_parse(page):
    for command, *arguments in command_lines(page):
        profile = getattr(parse(OPTIONS[command], command, arguments), "profile", None)
        assert not profile or profile in builtin_names() or profile.endswith(".yaml")


@each_page
def test_commands_in_sentences_have_those_options(page):
    for command, rest in re.findall(r"`auditor (\w+)([^`]*)`", prose(page)):
        assert set(re.findall(r"--\w[\w-]*", rest)) <= flags_of(command) | {"--help"}


@each_page
def test_variables_exist(page):
    options = {name.upper() for model in OPTIONS.values() for name in model.model_fields}
    set_by_check = {"URL", "ADMIN_URL"}
    assert set(re.findall(r"\bAUDITOR_(\w+)", PAGES[page].read_text())) <= options | set_by_check


def test_the_configuration_page_lists_every_option_and_no_other():
    listed = set(re.findall(r"`(--[\w-]+)", prose("configuration.md")))
    assert listed == set().union(*map(flags_of, COMMANDS))


@each_page
def test_data_examples_are_well_formed(page):
    assert all(map(yaml.safe_load, blocks(page, "yaml")))
    assert all(map(json.loads, "".join(blocks(page, "json")).splitlines()))


@each_page
def test_relative_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        assert not anchor or anchor in anchors(path.name), f"{target}#{anchor}"


def test_the_readme_links_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)\)", prose("README.md"))) >= PAGES.keys() - {
        "README.md"
    }
