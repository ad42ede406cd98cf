"""What one part of the campaign measured, and what went wrong in it."""

from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class Report:
    figures: dict[str, object] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    @contextmanager
    def case(self, name):
        """A broken promise ends this case, but not the campaign."""
        try:
            yield
        except AssertionError as error:
            self.failures.append(f"{name}: {error}")
            print(f"  FAILED {self.failures[-1]}", flush=True)
