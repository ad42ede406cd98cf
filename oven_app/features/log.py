"""With `OVEN_LOG` set to a file, a line for each event and the traceback of each bug."""

import logging
from collections.abc import Callable
from pathlib import Path

from oven_app import ConfigError, Delta, Event, ExtensionApi, explain, to_json
from oven_app.storage.files import make_private_folder, open_private

MAX_LINE_CHARS = 2_000


class MaskingFormatter(logging.Formatter):
    def __init__(self, mask: Callable[[str], str]) -> None:
        super().__init__("%(asctime)s %(process)d %(levelname)s %(message)s")
        self._mask = mask

    def format(self, record: logging.LogRecord) -> str:
        return self._mask(super().format(record))


def register(api: ExtensionApi) -> None:
    if not (written := api.config.home_host.environ.get("OVEN_LOG")):
        return
    path = Path(written).expanduser()
    try:
        path = path / "oven.log" if path.is_dir() else path
        make_private_folder(path.parent)
        stream = open(path, "a", encoding="utf-8", errors="replace", opener=open_private)  # noqa: SIM115
    except OSError as error:
        raise ConfigError(f"OVEN_LOG must name a file to write to. {explain(error)}.") from None
    handler = logging.StreamHandler(stream)
    handler.setFormatter(MaskingFormatter(api.mask))
    loggers = [logging.getLogger(package) for package in ("oven", "oven_app")]
    for logger in loggers:
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)

    def write(event: Event) -> None:
        if not isinstance(event, Delta):
            line = api.mask(to_json(event).decode())[:MAX_LINE_CHARS]
            # Straight to this app's handler: other apps in the process have their own.
            handler.handle(logging.makeLogRecord({"msg": line, "levelname": "EVENT"}))

    def close() -> None:
        for logger in loggers:
            logger.removeHandler(handler)
        stream.close()

    api.observe(write)
    api.on_close(close)
