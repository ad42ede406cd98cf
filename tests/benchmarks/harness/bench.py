"""Runs the contenders by turns, and prints figures and verdicts."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import TypeVar

from tqdm import tqdm

from tests.servers import Say

from .contenders import PEERS, Contender, Group
from .isolation import is_isolated
from .trial import Failed, Trial, Workload, run_trial

T = TypeVar("T")
Figures = dict[Contender, float]

_NAME_WIDTH = 24


def _use_each_tool(contender: Contender, workspace: Path) -> list[Say]:
    calls = [contender.read(workspace / "README.md"), contender.shell("echo warm")]
    return [*(Say(calls=[call]) for call in calls), Say("Warm.")]


# Writes bytecode for the libraries, fills the page cache, and gets first-run set-up done.
WARM_UP = Workload("warm-up", _use_each_tool)


class Bench:
    def __init__(self, contenders: Sequence[Contender], runs: int, scratch: Path) -> None:
        self.runs = runs
        self.cases = ""  # a pattern: which scenes to play, and through which front ends
        self.repository: Path | None = None
        self.scratch = scratch  # removed at the end
        self.all_well = True
        self._contenders = [contender for contender in contenders if _can_run(contender)]
        self._homes: dict[Contender, int] = {}
        self._warm: set[Contender] = set()
        self._trials: dict[Workload, dict[Contender, list[Trial]]] = {}
        print(f"Medians of {runs} run(s); {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}.")

    def contenders(self, variants: Collection[str] = ()) -> list[Contender]:
        """Those that can run. Variants take part only if they are named."""
        return [each for each in self._contenders if each.name in (each.family, *variants)]

    def home(self, contender: Contender) -> Path:
        """A contender keeps its home through the run, as a user's would."""
        home = self.scratch / f"home-{self._homes.setdefault(contender, len(self._homes))}"
        home.mkdir(exist_ok=True)
        return home

    def interleave(
        self, name: str, contenders: Sequence[Contender], measure: Callable[[Contender], T]
    ) -> dict[Contender, list[T]]:
        """Measure each in turn, so that drift hits all alike. One that fails is left out."""
        results: dict[Contender, list[T]] = {contender: [] for contender in contenders}
        for contender in tqdm([*contenders] * self.runs, name, leave=False, disable=None):
            if contender not in results:
                continue
            try:
                if contender not in self._warm:
                    run_trial(contender, WARM_UP, self.home(contender))
                    self._warm.add(contender)
                results[contender].append(measure(contender))
            except Failed as failure:
                tqdm.write(f"FAILED: {contender.name} on {name}: {failure}")
                self.all_well = False
                del results[contender]
        return results

    def trials(self, workload: Workload) -> dict[Contender, list[Trial]]:
        """Trials of a workload. Benchmarks that read the same workload share them."""
        if workload not in self._trials:
            self._trials[workload] = self.interleave(
                workload.name,
                self.contenders(workload.variants),
                lambda contender: run_trial(contender, workload, self.home(contender)),
            )
        return self._trials[workload]

    def report(
        self,
        title: str,
        results: Mapping[Contender, Sequence[T]],
        figure: Callable[[T], float | None],
        note: Callable[[T], str] | None = None,
    ) -> Figures:
        """Print each contender's median, its range, and its ratio to oven's."""
        values = {
            contender: [value for value in map(figure, runs) if value is not None]
            for contender, runs in results.items()
        }
        figures = {contender: median(each) for contender, each in values.items() if each}
        ovens = next((value for each, value in figures.items() if each.name == "oven"), None)
        print(f"\n{title}")
        for contender, value in figures.items():
            spread = f"({_number(min(values[contender]))} to {_number(max(values[contender]))})"
            ratio = f"{value / ovens:7.2f}x oven" if ovens else ""
            remark = note(results[contender][0]) if note else ""
            row = (
                f"  {contender.name:{_NAME_WIDTH}}{_number(value):>8}  {spread:20}{ratio}  {remark}"
            )
            print(row.rstrip())
        return figures

    def target(
        self,
        figures: Figures,
        *,
        at_most: float | None = None,
        at_least: float | None = None,
        of: Group | tuple[Group, ...] = (),
    ) -> None:
        """Judge oven against a bound: a plain one, or a multiple of the best `of` a group."""
        bound, best = (at_least, max) if at_most is None else (at_most, min)
        assert bound is not None
        goal = f"at {'least' if at_most is None else 'most'} {bound:.3g}"
        groups = (of,) if isinstance(of, str) else of
        rivals = [each for each in figures if each.group in groups and each.name == each.family]
        ovens = [each for each in figures if each.group == "oven"]
        if not ovens or (groups and not rivals):
            missing = " or ".join(groups) if ovens else "oven"
            print(f"  not judged: no {missing} figure", flush=True)
            return
        rival = best(rivals, key=figures.__getitem__, default=None)
        for oven in ovens:
            value = figures[oven] / figures[rival] if rival else figures[oven]
            unit = f"x {rival.name}" if rival else ""
            met = value >= bound if at_most is None else value <= bound
            self.verdict(met, f"{oven.name} is {value:.3g}{unit}; the target is {goal}{unit[:1]}")

    def verdict(self, met: bool, claim: str) -> None:
        self.all_well &= met
        print(f"  {'met' if met else 'MISSED'}: {claim}", flush=True)


def _can_run(contender: Contender) -> bool:
    if contender.program is None:
        print(f"Not run: {contender.name} is not installed (see --peers and --install).")
    elif contender.group in PEERS and not is_isolated():
        print(f"Not run: {contender.name} needs a network namespace (Linux, `unshare` and `ip`).")
    else:
        return True
    return False


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
