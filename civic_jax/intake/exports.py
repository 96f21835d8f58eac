"""Reports as flat rows, for CSV and GeoJSON."""

from civic_jax.intake.duplicates import duplicate_groups
from civic_jax.intake.reports import Selection
from civic_jax.intake.store import Store
from civic_jax.output.formats import Row

COLUMNS = (
    *("number", "created", "status", "category", "description", "note", "address", "lat", "lon"),
    *("duplicate_group", "corrected", "model_description", "file", "open311_state", "open311_id"),
)


def report_rows(store: Store, selection: Selection) -> list[Row]:
    """Newest first. A group of likely duplicates is named by its first report's number."""
    groups = duplicate_groups(store.open_sites())
    return [
        {
            "number": report.number,
            "created": report.created.astimezone().isoformat(timespec="seconds"),
            "status": report.status,
            "category": report.category,
            "description": report.description,
            "note": report.answer.note,
            "address": report.answer.address,
            "lat": report.answer.location and report.answer.location.lat,
            "lon": report.answer.location and report.answer.location.lon,
            "duplicate_group": groups.get(report.number, [None])[0],
            "corrected": report.is_corrected,
            "model_description": report.graph["description"],
            "file": report.graph["file"],
            "open311_state": report.delivery and report.delivery.state,
            "open311_id": report.delivery and report.delivery.request_id,
        }
        for report in store.reports(selection)
    ]
