"""What the benchmarks share: contenders, timed trials and reports."""

from .bench import Bench
from .contenders import PEERS, Contender, Setting
from .trial import Failed, Trial, Workload, expect

__all__ = ["PEERS", "Bench", "Contender", "Failed", "Setting", "Trial", "Workload", "expect"]
