"""The pytest front. Switch it on with `pytest_plugins = ["quantrepro.pytest_plugin"]`."""

import re
from collections.abc import Generator, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import pytest

from quantrepro.cases.catalog import looks_like_a_case
from quantrepro.cases.module import load_case
from quantrepro.core.errors import BadInput, NoAnswer, NotInstallable
from quantrepro.core.text import one_line, plain
from quantrepro.engine.engine import Engine
from quantrepro.guard import Release
from quantrepro.guest.runtimes import CPU
from quantrepro.hunt import probe
from quantrepro.reports.accounts import account, remarks_on
from quantrepro.reports.document import terminal
from quantrepro.reports.gate import gate_parts
from quantrepro.stacks.declared import declared
from quantrepro.stacks.runtimes import parse_runtimes
from quantrepro.stacks.spec import Spec, parse_spec_on
from quantrepro.stacks.stack import HOST, Stack
from quantrepro.stacks.wheels import download_notice, no_wheel_notice
from quantrepro.trials.models import builder_of
from quantrepro.trials.plan import Planned, plan
from quantrepro.trials.result import Result
from quantrepro.trials.runner import Runner

_SPEC = pytest.StashKey[Spec]()
_RELEASE = pytest.StashKey[Release]()
_TRIALS = pytest.StashKey["_Trials"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("quantrepro").addoption
    add("--ort", default="edges", help="edges, all, latest, a list, a range or your own ORT")
    add("--on", default=CPU.name, help="the runtimes, with commas, such as wasm,arm64; or all")
    add("--quick", action="store_true", help="only scenarios that need just ORT and little memory")
    add("--opt-in", action="store_true", help="include scenarios that download pretrained weights")
    add("--no-fork", action="store_true", help="start a fresh interpreter for every trial")
    add("--repeat", type=int, default=1, help="run each trial this often, to expose instability")
    add("--jobs", type=int, help="trials at a time without -n (default: one per core)")


def pytest_configure(config: pytest.Config) -> None:
    if config.option.repeat < 1 or (config.option.jobs is not None and config.option.jobs < 1):
        raise pytest.UsageError("--repeat and --jobs take a number from 1 up.")
    try:
        config.stash[_SPEC] = parse_spec_on(config.option.ort, parse_runtimes(config.option.on))
        config.stash[_TRIALS] = _Trials(config)
        for stack in config.stash[_SPEC].candidates:
            config.stash[_TRIALS].engine_for(stack).require_quantizer(stack)
    except BadInput as error:
        raise pytest.UsageError(str(error)) from error
    except (NoAnswer, NotInstallable) as error:
        pytest.exit(str(error), returncode=3)
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Gate(config))
    # requests silences this as it is imported, but that can happen in one of the engine's threads
    # just as pytest resets the warning filters between two tests.
    config.addinivalue_line("filterwarnings", "ignore:SOCKS support in urllib3")


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(
    file_path: Path, parent: pytest.Collector
) -> Generator[None, Sequence[pytest.Collector], Sequence[pytest.Collector]]:
    # In place of pytest's own collector, which would take any module named on the command line.
    others = yield
    if looks_like_a_case(file_path):
        return [CaseFile.from_parent(parent, path=file_path)]
    return others


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "ort_release" in metafunc.fixturenames:
        stacks = _guarded(metafunc.config.stash[_SPEC])
        metafunc.parametrize("ort_release", stacks, ids=[s.label for s in stacks], indirect=True)


def _guarded(spec: Spec) -> list[Stack]:
    """A test has no history, and so no edges."""
    each = spec.by_runtime().values()
    return [s for own in each for s in (own.stacks[-1:] if own.edges else own.stacks or own.tools)]


@pytest.fixture
def ort_release(request: pytest.FixtureRequest, tmp_path: Path) -> Release:
    """Each release that --ort names, or else the latest, on each runtime that --on names."""
    release = Release(
        request.config.stash[_TRIALS].engine_for(request.param), request.param, tmp_path
    )
    request.node.stash[_RELEASE] = release
    return release


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """A stack's trials go together, so that its fork server starts once."""
    places: dict[Stack, int] = {}

    def place(item: pytest.Item) -> int:
        if not isinstance(item, TrialItem):
            return -1
        return places.setdefault(item.trial.stack, len(places))

    items.sort(key=place)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config: pytest.Config, log: Any) -> Any:
    if config.getvalue("dist") != "load":
        return None
    from xdist.scheduler import LoadScopeScheduling

    class ByStack(LoadScopeScheduling):  # type: ignore[misc]
        def _split_scope(self, nodeid: str) -> str:
            path, _, name = nodeid.partition("::")
            is_trial = name.endswith("]") and not Path(path).name.startswith("test_")
            return name.partition("[")[2] if is_trial else nodeid

    return ByStack(config, log)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if (release := item.stash.get(_RELEASE, None)) and release.commands and call.when == "call":
        report.user_properties += [("guard", "ran" if release.ran else "skipped")]
        if report.failed and (add_section := getattr(report.longrepr, "addsection", None)):
            add_section("To look into it", "\n".join(release.commands))
    if isinstance(item, TrialItem) and item.result and call.when == "call":
        report.duration = item.result.seconds  # and not how long the item waited for it
        if item.trial.base.is_candidate:  # xdist carries a report's attributes to the controller
            report.quantrepro = str(item.path), item.result.line().decode()  # type: ignore[attr-defined]
    return report


class CaseFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            module = load_case(self.path)
        except BadInput as error:  # a collection error would stop the other cases too
            broken = BrokenCase.from_parent(self, name="import")
            broken.problem = str(error)
            yield broken
            return
        option = self.config.option
        named = {argument.partition("::")[2].partition("[")[0] for argument in self.config.args}
        scenarios = [
            scenario
            for scenario in module.case.scenarios.values()
            if (option.opt_in or not scenario.opt_in or scenario.name in named)
            and (scenario.quick or not option.quick)
        ]
        for trial in plan({module: scenarios}, self.config.stash[_SPEC]):
            name = f"{trial.scenario.name}[{trial.base.label}]"
            yield TrialItem.from_parent(self, name=name, trial=trial)


class BrokenCase(pytest.Item):
    problem: str

    def runtest(self) -> None:
        pytest.fail(plain(self.problem), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.stem}::import"


class TrialItem(pytest.Item):
    def __init__(self, *, trial: Planned, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.trial = trial
        self.result: Result | None = None

    def runtest(self) -> None:
        result = self.result = self.config.stash[_TRIALS].result_of(self)
        for name in ("verdict", "expected", "status", "stack", "runtime", "symptom", "cpu"):
            self.user_properties.append((name, str(getattr(result, name) or "")))
        self.user_properties += result.measured.items()
        self.user_properties += [("no_wheel", "yes")] if result.no_wheel else []
        self.user_properties += [("case_remark", each) for each in self.trial.module.remarks]
        self.user_properties += [("remark", each) for each in remarks_on([result])]
        if result.status == "skipped":
            raise pytest.skip.Exception(one_line(result.detail), _use_item_location=True)
        if result.is_wrong:
            pytest.fail(account(result), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        line = self.trial.scenario.body.__code__.co_firstlineno - 1
        return self.path, line, f"{self.path.stem}::{self.name}"


class _Gate:
    """Fails a session in which no trial ran, and shows remarks. It sees xdist's reports too."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._candidates = config, config.stash[_SPEC].candidates
        self._wanted = bool(self._candidates) and not config.option.collectonly
        self._results: dict[Path, list[Result]] = {}
        """The candidates' results, by the module of their case."""
        self._ran = False
        self._remarks: dict[str, str] = {}

    def pytest_report_collectionfinish(self, items: Sequence[pytest.Item]) -> list[str]:
        trials = [item.trial for item in items if isinstance(item, TrialItem)]
        builders = [builder_of(model) for trial in trials for model in trial.scenario.models]
        elsewhere = [trial.stack for trial in trials if trial.stack.runs_on]
        if any("ort_release" in getattr(item, "fixturenames", ()) for item in items):
            elsewhere += (s for s in _guarded(self._config.stash[_SPEC]) if s.runs_on)
        lines = _no_wheel_lines([item.nodeid for item in items], [*builders, *elsewhere])
        notices = [*self._config.stash[_SPEC].left_out, self._downloads(elsewhere)]
        return lines + [f"quantrepro: {notice}" for notice in notices if notice]

    def _downloads(self, stacks: Sequence[Stack]) -> str:
        if not stacks:
            return ""
        made = self._config.stash[_TRIALS].engine_for(HOST).stacks.is_made
        return download_notice(list(dict.fromkeys(stacks)), made)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any, ids: Sequence[str]) -> None:
        reporter = node.config.pluginmanager.get_plugin("terminalreporter")
        # A remote worker may be on another platform.
        if reporter and node.gateway.id == "gw0" and node.gateway.spec.popen:
            for line in _no_wheel_lines(ids):
                reporter.write_line(line)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        said = dict(report.user_properties)
        if carried := getattr(report, "quantrepro", None):
            result = msgspec.json.decode(carried[1], type=Result)
            self._results.setdefault(Path(carried[0]), []).append(result)
        if "guard" in said:
            self._wanted, self._ran = True, self._ran or said["guard"] == "ran"
        if "verdict" in said and "stack" in said:
            self._wanted, self._ran = True, self._ran or "no_wheel" not in said
        for name, remark in report.user_properties:
            if name == "case_remark":
                self._remarks[str(remark)] = str(remark)
            elif name == "remark":  # one for each scenario, however many releases have it
                self._remarks[report.nodeid.rpartition("[")[0]] = str(remark)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._wanted and not self._ran:
            self._remarks[""] = "No trial ran, so nothing is known of the release."
            session.exitstatus = session.exitstatus or 3

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for remark in self._remarks.values():
            terminalreporter.write_line(plain(f"quantrepro: {remark}"), yellow=True)
        results = [result for each in self._results.values() for result in each]
        cases = [load_case(path) for path in self._results if path.exists()]
        for stack in self._candidates if results else ():
            terminalreporter.section("quantrepro")
            terminalreporter.write_line(terminal(gate_parts(cases, stack, results)).plain)


def _no_wheel_lines(ids: Sequence[str], others: Sequence[Stack] = ()) -> list[str]:
    """Return the notice for the stacks that tests are named for, as in `minimal[ort-1.11.0]`."""
    parameters = " ".join({name.partition("[")[2] for name in ids})
    named = [s for name, s in declared().items() if re.search(rf"{re.escape(name)}\b", parameters)]
    notice = no_wheel_notice([*named, *others])
    return [f"quantrepro: {notice}"] if notice else []


class _Trials:
    """A session's engine, started by its first trial.

    Alone, pytest has the engine run all the selected trials on every core, and each item waits for
    its own. Under xdist a worker cannot know which items it will get, so it runs them one by one.
    """

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._coming: Iterator[tuple[Planned, Result]] | None = None
        self._finished: dict[Planned, Result] = {}
        self._stack: Stack = HOST

    def result_of(self, item: TrialItem) -> Result:
        if not hasattr(self._config, "workerinput"):
            if self._coming is None:
                trials = [each.trial for each in item.session.items if isinstance(each, TrialItem)]
                self._coming = self._runner.run_all(trials, self._config.option.jobs)
            while item.trial not in self._finished and (pair := next(self._coming, None)):
                self._finished[pair[0]] = pair[1]
        if item.trial in self._finished:
            return self._finished.pop(item.trial)
        self.engine_for(item.trial.stack)
        return self._runner.run(item.trial)

    def engine_for(self, stack: Stack) -> Engine:
        """Return the engine, less the fork server of the stack that was in use before."""
        if stack != self._stack:
            self._runner.engine.release(self._stack)
            self._stack = stack
        return self._runner.engine

    @cached_property
    def _runner(self) -> Runner:
        engine = Engine(fork=not self._config.option.no_fork)
        self._config.add_cleanup(engine.close)
        return Runner(engine, self._config.option.repeat, probe)
