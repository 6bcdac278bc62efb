"""Logs as one JSON object a line on stderr, each with the request that it belongs to."""

import json
import logging
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime

context: ContextVar[Mapping[str, str]] = ContextVar("log_context")

# What every record has, and what uvicorn and DBOS add for their own formats.
_NOT_FACTS = {
    *vars(logging.makeLogRecord({})),
    *("message", "color_message", "applicationID", "applicationVersion", "executorID"),
}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **context.get({}),
            **{name: value for name, value in vars(record).items() if name not in _NOT_FACTS},
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("tilewright").setLevel(level)
    # DBOS adds a plain-text handler of its own unless it finds one.
    dbos_logger = logging.getLogger("dbos")
    dbos_logger.handlers = [logging.NullHandler()]
    dbos_logger.propagate = True
