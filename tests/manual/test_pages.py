"""Runs each page's commands and Python examples in order, in an empty folder, at small size."""

import collections
import glob
import importlib
import re
import shlex
import string
from pathlib import Path

import pytest

import civic_cli.main
import ggt_cli.main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PROGRAMS = {"ggt": ggt_cli.main, "civic": civic_cli.main}
SMALL = {
    "ggt train": "--steps=2 --batch_size=2 --validation_tiles=2",
    "ggt pretrain": "--training_tiles=4 --batch_size=2",
    "ggt evaluate": "--max_tiles=4",
    "civic adapt": "--rounds=1 --epochs=1 --discriminator_width=8 --batch_size=4",
}
# These take minutes, a server or a cluster. Here they are only parsed, and that test runs them.
ELSEWHERE = {
    r"ggt (reproduce|search|figures)": "launch/ggt_cli/test_paper_commands.py",
    r"ggt prepare (official|\S+\.tar\.xz)": "datasets/road_tiles/test_official.py",
    r"ggt errors|--errors|--set=fold": "datasets/road_imagery/test_builder.py",
    r"^\w+ benchmark": "scale/test_benchmarks.py",
    r"--coordinator": "scale/test_hosts.py",
    r"--beam": "scale/test_builders.py",
    r"gs://": "scale/test_buckets.py",
    r"civic serve": "civic_jax/intake/test_command.py",
    r"civic reproduce": "launch/civic_cli/test_paper_models.py",
    r"civic train": "launch/civic_cli/test_photo_commands.py",
    r"--rating": "launch/civic_cli/test_paper_models.py",
    r"--relation_labels|--stages": "launch/civic_cli/test_relation_commands.py",
}
# Their commands are the recipes of measured figures, and name the real data.
OF_REAL_DATA = re.compile(r"card|(paper|results)\.md")
INPUT_FLAGS = ("checkpoint", "init", "data_dir", "triples", "captions", "clean_photos")

pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(script):
    """The words of each `ggt` or `civic` command in a shell script. A loop's variable is 0."""
    variables = collections.defaultdict(lambda: "0")
    for line in script.replace("\\\n", " ").splitlines():
        for part in re.split(r"&&|;|\s[&|>]", line.partition(" #")[0]):
            words = shlex.split(string.Template(part).safe_substitute(variables), comments=True)
            while words and (words[0] == "do" or "=" in words[0]):
                name, _, variables[name] = words.pop(0).partition("=")
            if words and words[0] in PROGRAMS:
                yield words


def module_of(words):
    assert words[1] in PROGRAMS[words[0]].COMMANDS, words
    return importlib.import_module(f"{words[0]}_cli.{words[1]}")


def parse(words, monkeypatch):
    """(arguments, flags), by the command's own parser."""
    module, arguments = module_of(words), []
    with monkeypatch.context() as patch:
        patch.setattr(module, "run", arguments.extend)
        assert PROGRAMS[words[0]].main(words[1:]) == 0, words
    return arguments, module.FLAGS


def run_command(words, provide, monkeypatch, only_parse):
    line = " ".join(words)
    arguments, flags = parse(words, monkeypatch)
    if only_parse or "../shared" in line or any(re.search(one, line) for one in ELSEWHERE):
        if words[1] in ("train", "adapt") and not re.match(r"/|\w+://", flags.workdir):
            provide(flags.workdir, line, "workdir")
        return
    assert not re.search(r"[ =](/|~|\.\.)", line), f"{line} would leave the test's folder"
    if words[1] == "triples":
        pytest.importorskip("en_core_web_sm")
    inputs = [(name, None) for name in arguments]
    for flag in (one for one in INPUT_FLAGS if one in flags and words[1] != "prepare"):
        value = flags[flag].value or []
        inputs += [
            (x, flag) for x in ([value] if isinstance(value, str) else value) if x != "shipped"
        ]
    for name, flag in inputs:
        provide(name.replace("*", "a"), line, flag)
    expanded = [match for word in words[1:] for match in glob.glob(word) or [word]]
    small = SMALL.get(" ".join(words[:2]), "").split()
    assert PROGRAMS[words[0]].main([*expanded, *small]) == 0, line
    for flag in ("output", "preview", "report", "export", "workdir", "output_dir"):
        assert flag not in flags or not flags[flag].value or Path(flags[flag].value).exists(), line


def run_python(program, provide, names):
    for line in program.splitlines():
        for name in re.findall(r'"([\w/]+(?:\.[a-z.]+|/))"', "" if "write" in line else line):
            provide(name, line)
    exec(program, names)


@pages
def test_its_examples_run(page, provide, monkeypatch):
    names = {}
    for language, text in blocks(page):
        if language == "python":
            run_python(text, provide, names)
            continue
        for words in commands(text):
            run_command(words, provide, monkeypatch, OF_REAL_DATA.search(page.name))


@pages
def test_the_commands_and_flags_in_its_text_exist(page):
    every = [module_of([name, x]).FLAGS for name, one in PROGRAMS.items() for x in one.COMMANDS]
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    for words in map(str.split, re.findall(r"`((?:ggt |civic |--)[^`]+)`", prose)):
        known = [module_of(words).FLAGS] if words[0] in PROGRAMS else every
        names = {"help", "flagfile", "beam_pipeline_options", *(x for one in known for x in one)}
        for flag in re.findall(r"(?<!\S)--(\w+)", " ".join(words).partition(" -- ")[0]):
            assert {flag, flag.removeprefix("no")} & names, words


@pages
def test_its_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / (target or page.name)
        assert file.exists(), target
        titles = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M) if anchor else [""]
        assert anchor in {re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in titles}


def test_what_is_only_parsed_here_has_a_test():
    assert all((ROOT / "tests" / file).exists() for file in ELSEWHERE.values())
    assert sum(len(list(commands(text))) for page in PAGES for _, text in blocks(page)) > 50
