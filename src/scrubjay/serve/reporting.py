"""Metrics and logs. Neither holds any of memory's text."""

import json
import logging
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import prometheus_client as prometheus

from scrubjay.api.home import Home
from scrubjay.domain.errors import ScrubjayError
from scrubjay.domain.view import View

log = logging.getLogger(__name__)

_BUCKETS = (0.001, 0.002, 0.004, 0.008, 0.016, 0.05, 0.25, 1, 10)


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._as_json = as_json

    def formatException(self, ei: Any) -> str:
        """Where it happened and its type. Its message may quote what was being handled."""
        return "".join(traceback.format_tb(ei[2])) + getattr(ei[0], "__name__", "")

    def format(self, record: logging.LogRecord) -> str:
        if not self._as_json:
            return super().format(record)
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {"at": at, "level": record.levelname.lower(), "message": record.getMessage()}
        trace = {"trace": self.formatException(record.exc_info)} if record.exc_info else {}
        return json.dumps(fields | getattr(record, "fields", {}) | trace)


def start_logging(log_format: str) -> None:
    (handler := logging.StreamHandler()).setFormatter(_Formatter(log_format == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("scrubjay").setLevel(logging.INFO)


def logged_failure() -> ScrubjayError:
    """Log the exception that is being handled. Returns all that the caller is told of it."""
    log.exception("A request failed")
    return ScrubjayError("internal_error", "The daemon failed; its log has the details.")


class Metrics:
    def __init__(self, home: Home) -> None:
        self._logs_requests = home.settings.log_format == "json"
        self.registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self.registry)
        self._durations = prometheus.Histogram(
            "scrubjay_request_seconds", "Requests.", ["operation", "status"], buckets=_BUCKETS, registry=self.registry
        )
        gauges: dict[str, tuple[str, Callable[[], float]]] = {
            "open_spaces": ("Spaces that are open.", lambda: home.spaces.open_count),
            "embedding_ready": ("1 while the embedding model works.", lambda: home.embedding.state == "ready"),
        }
        for name, (description, measure) in gauges.items():
            prometheus.Gauge(f"scrubjay_{name}", description, registry=self.registry).set_function(measure)

    @contextmanager
    def request(self, surface: str, operation: str | None, view: View | None) -> Iterator[None]:
        """With no operation, it is the check at the door, which counts only if it refuses."""
        started, status, code = time.perf_counter(), 500, None
        try:
            yield
            status = 200
        except ScrubjayError as error:
            status, code = error.status, error.code
            raise
        finally:
            seconds, name = time.perf_counter() - started, operation or "refused"
            if operation or code:
                self._durations.labels(name, status).observe(seconds)
            if (operation or code) and self._logs_requests:
                fields = {"surface": surface, "operation": name, "status": status, "code": code}
                caller = {"token": view and view.name, "space": view and view.space, "ms": round(seconds * 1000, 1)}
                log.info("request", extra={"fields": fields | caller})
