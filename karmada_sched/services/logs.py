"""Logs on standard error: one line for each record, as text or as JSON."""

import json
import logging
import time

_VERBOSITY_OF_DETAIL = 5  # Karmada's manifests run at 4


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if not message.isprintable():  # names from the input must not forge lines
            message = ascii(message)[1:-1]
        moment = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
        line = f"{moment}.{int(record.msecs):03}Z {record.levelname.lower()} {message}"
        return f"{line}\n{self.formatException(record.exc_info)}" if record.exc_info else line


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "ts": record.created * 1000,
            "level": record.levelname.lower(),
            "caller": f"{record.name}:{record.lineno}",
            "msg": record.getMessage(),
        }
        if record.exc_info:
            entry["err"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def configure_logging(form: str, verbosity: int) -> None:
    """Set up logging for the whole process, plugins included."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if form == "json" else _Text())
    logging.basicConfig(handlers=[handler], level=logging.INFO, force=True)
    logging.captureWarnings(True)
    if verbosity >= _VERBOSITY_OF_DETAIL:
        logging.getLogger("karmada_sched").setLevel(logging.DEBUG)
