"""The calls of GeoReport v2, in XML or JSON."""

import datetime
import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

import httpx2

from civic_jax.intake.open311.config import Open311Config, Service
from streetgraph.errors import UserError

LONGEST_DESCRIPTION = 4000
_LIST_TAGS = ("services", "attributes", "values", "service_requests", "errors")
# Allows for the city's clock, and for one that mistakes the time zone.
_SEARCH_MARGIN = datetime.timedelta(days=1)

Record = dict[str, Any]


class CityError(UserError):
    """A call had no clear outcome: the city may have acted on it."""


class Refused(CityError):
    """The city did not act on a call: it never arrived, or was turned down."""


class Client:
    """It never repeats a call and follows no redirect."""

    def __init__(self, config: Open311Config) -> None:
        self._config = config
        self._jurisdiction = config.model_dump(include={"jurisdiction_id"}, exclude_defaults=True)

    def service_type(self, service: Service) -> str:
        """`realtime`, `batch` or `blackbox`. Refuses a service that would refuse our request."""
        offered = {str(one.get("service_code")): one for one in self._call("services")}
        if service.code not in offered:
            raise Refused(f"the city has no service {service.code}: it has {', '.join(offered)}")
        if _is_true(offered[service.code].get("metadata")):
            self._check_attributes(service)
        return str(offered[service.code].get("type"))

    def _check_attributes(self, service: Service) -> None:
        for definition in self._call(f"services/{quote(service.code, safe='')}"):
            for attribute in _records(definition.get("attributes") or []):
                is_needed = all(_is_true(attribute.get(key)) for key in ("required", "variable"))
                if is_needed and str(attribute.get("code")) not in service.attributes:
                    raise Refused(
                        f"service {service.code} needs the attribute {attribute.get('code')} "
                        f"({attribute.get('description')}): add it to the Open311 file"
                    )

    def post(self, service: Service, fields: Mapping[str, str]) -> tuple[str, str]:
        """Files a request. Returns its id and its token; a "blackbox" service gives neither."""
        attributes = {
            f"attribute[{code}]{'[]' if isinstance(value, list) else ''}": value
            for code, value in service.attributes.items()
        }
        form = {"api_key": self._config.api_key, "service_code": service.code}
        receipts = self._call("requests", form={**form, **fields, **attributes})
        if any("code" in one for one in receipts):
            raise CityError(f"the city answered both success and error: {_reasons(receipts)}")
        return _first(receipts, "service_request_id"), _first(receipts, "token")

    def resolve(self, token: str) -> str:
        """The id that a token stands for, or "" if there is none yet."""
        return _first(self._call(f"tokens/{quote(token, safe='')}"), "service_request_id")

    def find(self, reference: str, service_code: str, sent: datetime.datetime) -> str:
        """The id of the listed request whose description holds `reference`, or ""."""
        start, end = (f"{sent + sign * _SEARCH_MARGIN:%Y-%m-%dT%H:%M:%SZ}" for sign in (-1, 1))
        query = {"service_code": service_code, "start_date": start, "end_date": end}
        listed = self._call("requests", query=query)
        ours = [one for one in listed if reference in str(one.get("description"))]
        return _first(ours, "service_request_id")

    def _call(
        self, path: str, query: Record | None = None, form: Record | None = None
    ) -> list[Record]:
        config = self._config
        url = f"{str(config.endpoint).rstrip('/')}/{path}.{config.format}"
        try:
            if form:
                response = httpx2.post(url, data=form | self._jurisdiction, timeout=config.timeout)
            else:
                query = (query or {}) | self._jurisdiction
                response = httpx2.get(url, params=query, timeout=config.timeout)
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise Refused(f"the city's server cannot be reached ({error})") from error
        except httpx2.HTTPError as error:
            raise CityError(f"the city's server gave no answer ({error})") from error
        records = self._parse(response.content)
        if response.is_success and records is not None:
            return records
        reasons = _reasons(records or []) or f"no Open311 {config.format.upper()} in it"
        kind = Refused if response.is_client_error and response.status_code != 408 else CityError
        raise kind(f"the city answered {response.status_code}: {reasons}")

    def _parse(self, content: bytes) -> list[Record] | None:
        """None for anything but Open311, such as a proxy's error page."""
        try:
            if self._config.format == "json":
                return _records(json.loads(content))
            root = ElementTree.fromstring(content)
        except (ValueError, ElementTree.ParseError):
            return None
        is_open311 = root.tag in (*_LIST_TAGS, "service_definition")
        return _records(_as_json(root)) if is_open311 else None


def _as_json(element: ElementTree.Element) -> Any:
    """The specification's own mapping from its XML to its JSON."""
    if element.tag in _LIST_TAGS:
        return list(map(_as_json, element))
    return {child.tag: _as_json(child) for child in element} or (element.text or "").strip()


def _records(value: Any) -> list[Record]:
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]


def _first(records: list[Record], key: str) -> str:
    """Ids and tokens come as numbers or as strings."""
    return next((str(one[key]) for one in records if one.get(key) not in (None, "")), "")


def _is_true(value: Any) -> bool:
    return str(value).lower() == "true"


def _reasons(errors: list[Record]) -> str:
    return "; ".join(str(one["description"]) for one in errors if "description" in one)[:500]
