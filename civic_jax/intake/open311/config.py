"""The city's endpoint and service codes, from a TOML file."""

import tomllib
from pathlib import Path
from typing import Literal

import pydantic

from civic_jax.intake.reports import first_problem
from civic_jax.tables import read_text
from streetgraph.errors import UserError

_THIS_MACHINE = ("localhost", "127.0.0.1", "[::1]")


class _Section(pydantic.BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    pass


class Service(_Section, frozen=True):
    """The city's service for one of our categories, and fixed answers to its questions."""

    code: str = pydantic.Field(min_length=1)
    attributes: dict[str, str | list[str]] = {}


class Open311Config(_Section, frozen=True):
    """`endpoint` is the URL before `/services.xml`, and `timeout` is in seconds."""

    endpoint: pydantic.HttpUrl
    api_key: str = pydantic.Field(repr=False)
    jurisdiction_id: str = ""
    format: Literal["xml", "json"] = "xml"
    timeout: float = pydantic.Field(20, gt=0, le=300)
    services: dict[str, Service] = pydantic.Field(min_length=1)

    @pydantic.field_validator("endpoint")
    @classmethod
    def _keeps_the_key_secret(cls, url: pydantic.HttpUrl) -> pydantic.HttpUrl:
        if url.scheme != "https" and url.host not in _THIS_MACHINE:
            raise ValueError("use https, since the API key is sent to it")
        return url


def read_config(file: Path) -> Open311Config:
    try:
        return Open311Config.model_validate(tomllib.loads(read_text(file)))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{file} is not TOML: {error}; put text and codes in quotes") from error
    except pydantic.ValidationError as error:
        raise UserError(f"{file}: {first_problem(error.errors())}") from error
