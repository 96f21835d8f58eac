"""Dispatch for `ggt` and `civic`.

A subcommand is a module with a docstring (its help), its own `FLAGS = flags.FlagValues()` and
`run(arguments: list[str])`. It imports heavy libraries inside `run`, so that `--help` is quick.
One that only makes many small allocations in threads, which `keep_freed_memory` slows by up to a
tenth, defines `has_large_buffers()` to say so.
"""

import contextlib
import importlib
import logging
import os
import re
import resource
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from types import ModuleType

from absl import flags

from streetgraph.allocator import keep_freed_memory
from streetgraph.errors import UserError

_HELP = {"-h", "-help", "--help"}
_EXTRAS = {
    **{"apache_beam": "beam", "gcsfs": "gcs", "spacy": "triples"},
    **dict.fromkeys(("matplotlib", "sklearn"), "figures"),
    **dict.fromkeys(("fastapi", "fastapi_offline", "itsdangerous", "limits", "uvicorn"), "serve"),
}


def dispatch(
    program: str, package: str, commands: Mapping[str, str], argv: Sequence[str] | None = None
) -> int:
    """Runs the subcommand that `argv` names and returns the exit status.

    `commands` maps each module of `package` to its one-line summary.
    """
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in _HELP:
        listing = "\n".join(f"  {command:10} {summary}" for command, summary in commands.items())
        print(f"usage: {program} COMMAND [--help]\n\n{listing}")
        return 0
    try:
        if name not in commands:
            raise UserError(f"no command {name!r}: choose from {', '.join(commands)}")
        command = importlib.import_module(f"{package}.{name}")
        if _HELP.intersection(rest):
            print(_help(command))
            return 0
        command.FLAGS.unparse_flags()
        arguments = command.FLAGS([program, *_find_recipes(command, _expand_homes(rest))])[1:]
        log_to_stderr()
        _use_compilation_cache()
        if getattr(command, "has_large_buffers", lambda: True)():
            keep_freed_memory()
        _allow_many_open_files()
        command.run(arguments)
    except flags.Error as error:
        return _fail(program, f"{error} (see `{program} {name} --help`)")
    except UserError as error:
        return _fail(program, str(error))
    except OSError as error:
        return _fail(program, f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError:
        return _fail(program, "out of memory: give it a smaller input or --batch_size")
    except ImportError as error:
        missing = (error.name or getattr(error.__cause__, "name", None) or "").partition(".")[0]
        if missing not in _EXTRAS:
            raise
        remedy = f"in the checkout, pip install '.[{_EXTRAS[missing]}]'"
        return _fail(program, f"this needs {missing}: {remedy}")
    except KeyboardInterrupt:
        return _fail(program, "interrupted", status=130)
    return 0


def check_reproduction(
    program: str, seeds: Sequence[str], overrides: Sequence[str], set_here: Collection[str]
) -> None:
    """Refuses bad `--seeds`, and training flags after `--` that `reproduce` sets itself."""
    if not seeds or not all(seed.isdecimal() for seed in seeds):
        raise UserError("--seeds must list whole numbers, such as 0,1,2")
    for override in overrides:
        if override.lstrip("-").partition("=")[0] in set_here:
            raise UserError(
                f"{override} is chosen by `{program} reproduce`: leave it out after `--`"
            )


def _fail(program: str, message: object, status: int = 1) -> int:
    print(f"{program}: {' '.join(str(message).splitlines())}", file=sys.stderr)
    return status


def _help(command: ModuleType) -> str:
    lines = [(command.__doc__ or "").strip(), "", "flags:"]
    for name in command.FLAGS:
        flag = command.FLAGS[name]
        default = "" if flag.default in (None, False, []) else f" (default: {flag.default_as_str})"
        lines.append(flags.text_wrap(f"--{name}: {flag.help}{default}", 100, " " * 6, "  "))
    return "\n".join(lines)


def _expand_homes(arguments: Sequence[str]) -> list[str]:
    """A shell leaves the tilde in `--output=~/roads.gpkg` as it is."""
    return [
        re.sub(r"(?<==)~(?=/|$)", lambda _: os.path.expanduser("~"), argument, count=1)
        if argument.startswith("-")
        else argument
        for argument in arguments
    ]


def _find_recipes(command: ModuleType, arguments: Sequence[str]) -> list[str]:
    """Lets `--flagfile=NAME` mean a packaged recipe, so that recipes work outside a checkout."""
    folder = Path(command.__file__ or "").parent / "recipes"
    recipes = {recipe.stem: str(recipe) for recipe in folder.glob("*.flags")}
    joined = {f"--flagfile={name}": f"--flagfile={file}" for name, file in recipes.items()}
    return [
        (recipes if before == "--flagfile" else joined).get(argument, argument)
        for before, argument in zip(["", *arguments], arguments, strict=False)
    ]


def _allow_many_open_files() -> None:
    """A mosaic keeps each of its rasters open, and the usual limit is 256 or 1,024 files."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))


def log_to_stderr() -> None:
    logging.basicConfig(format="%(message)s", level=logging.WARNING, force=True)
    # TFDS and Orbax log routine steps as warnings, and a traceback for each error that they raise.
    for library in ("absl", "asyncio"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # It would log every retry twice.
    for library in ("streetgraph", "ggt_jax", "civic_jax", "road_tiles", "civic_issues"):
        logging.getLogger(library).setLevel(logging.INFO)


def _use_compilation_cache() -> None:
    """Keeps compiled programs between runs. They are executable, so the folder is private."""
    try:
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(home, "streetgraph", "jax")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return  # Without a writable home, commands compile every time.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
