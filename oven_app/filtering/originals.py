"""Keeping the original of an output that is delivered only in part."""

import os

FOLDER = "outputs"
ID_PATTERN = r"o[0-9a-f]{8}"


def store(owner: "str | os.PathLike[str]", output: str) -> str:
    """Blocks. Saves a private file under the existing folder `owner`, and returns its id."""
    folder, output_id = os.path.join(owner, FOLDER), f"o{os.urandom(4).hex()}"
    os.makedirs(folder, 0o700, exist_ok=True)
    path = os.path.join(folder, output_id)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "w", encoding="utf-8", errors="replace", newline="") as file:
            file.write(output)
    except OSError:
        os.unlink(path)  # half an original would only fill the disk further
        raise
    return output_id
