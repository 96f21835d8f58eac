"""Files each report at most once, although Open311 has no way to repeat a request safely.

A report is marked `unsure` on the disk before it is posted, so a time-out or a crash leaves that
mark. It is never posted again while it has it. The mark goes when the city lists the request, or
when staff have looked in the city's own system.
"""

import collections
import datetime
import secrets
import threading

import numpy as np

from civic_jax.intake.open311.client import LONGEST_DESCRIPTION, CityError, Client, Refused
from civic_jax.intake.open311.config import Open311Config
from civic_jax.intake.reports import Conflict, Delivery, Report
from civic_jax.intake.store import Store


class Forwarder:
    """There must be only one for a store. Any thread may call any method."""

    def __init__(self, store: Store, config: Open311Config) -> None:
        self._store, self._services, self._client = store, config.services, Client(config)
        self._locks: dict[int, threading.Lock] = collections.defaultdict(threading.Lock)

    def forward(self, number: int) -> Report:
        """Posts the report if the city surely lacks it, and otherwise only asks after it."""
        with self._locks[number]:
            report = self._store.report(number)
            if report.delivery and report.delivery.state != "failed":
                return self._ask_after(number, report.delivery)
            return self._send(report)

    def follow_up(self, number: int) -> None:
        """Asks after an unsure or pending report. It posts nothing."""
        with self._locks[number]:
            if delivery := self._store.report(number).delivery:
                self._ask_after(number, delivery)

    def settle(self, number: int, request_id: str | None) -> Report:
        """Records what staff found in the city's own system: the request's id, or no request."""
        with self._locks[number]:
            delivery = self._store.report(number).delivery
            if not delivery or delivery.state not in ("unsure", "pending"):
                raise Conflict(f"report {number} is not waiting for the city: reload the page")
            if request_id:
                return self._record(number, delivery, "filed", request_id=request_id)
            report = self._ask_after(number, delivery)  # It may have turned up since they looked.
            if report.delivery and report.delivery.state == "filed":
                return report
            return self._record(number, delivery, "failed", "staff found no such request")

    def _send(self, report: Report) -> Report:
        number = report.number
        if report.status == "rejected":
            raise Conflict(f"report {number} is rejected: change its status to forward it")
        if not (service := self._services.get(report.category)):
            raise Conflict(f"{report.category} has no service code: add it to the Open311 file")
        delivery = Delivery(
            state="failed",
            # Unguessable, so that no resident's note can pass for another report.
            reference=f"SG-{number}-{secrets.token_hex(4)}",
            sent=datetime.datetime.now(datetime.UTC),
            service_code=service.code,
        )
        try:
            is_blackbox = self._client.service_type(service) == "blackbox"
        except CityError as error:
            return self._record(number, delivery, "failed", str(error))
        self._record(number, delivery, "unsure", "the city has not answered")
        try:
            request_id, token = self._client.post(service, _fields(report, delivery.reference))
        except CityError as error:
            state = "failed" if isinstance(error, Refused) else "unsure"
            return self._record(number, delivery, state, str(error))
        if not (request_id or token or is_blackbox):
            return self._record(number, delivery, "unsure", "the city gave no id and no token")
        state = "pending" if token and not request_id else "filed"
        return self._record(number, delivery, state, request_id=request_id, token=token)

    def _ask_after(self, number: int, delivery: Delivery) -> Report:
        request_id = ""
        try:
            if delivery.state == "pending":
                request_id = self._client.resolve(delivery.token)
            elif delivery.state == "unsure":
                request_id = self._client.find(
                    delivery.reference, delivery.service_code, delivery.sent
                )
        except CityError as error:
            return self._record(number, delivery, delivery.state, str(error))
        if request_id:
            return self._record(number, delivery, "filed", request_id=request_id)
        return self._store.report(number)

    def _record(
        self, number: int, delivery: Delivery, state: str, message: str = "", **fields: str
    ) -> Report:
        changed = delivery.model_copy(update={"state": state, "message": message, **fields})
        is_taken_up = state in ("pending", "filed") and self._store.report(number).status == "new"
        return self._store.change(number, "accepted" if is_taken_up else None, delivery=changed)


def _fields(report: Report, reference: str) -> dict[str, str]:
    answer = report.answer
    description = f"{report.description} [{reference}]\n\n{answer.note}".strip()
    fields = {"description": description[:LONGEST_DESCRIPTION]}
    if answer.address:
        fields["address_string"] = answer.address
    if answer.location:
        # Near the Greenwich meridian, `str` would give an exponent.
        fields["lat"] = np.format_float_positional(answer.location.lat, trim="0")
        fields["long"] = np.format_float_positional(answer.location.lon, trim="0")
    return fields
