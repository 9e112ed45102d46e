"""A whole benchmark run, and its table."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass

from dulcet.bench import measures
from dulcet.bench.measures import AtLength, Latency, UnderLoad
from dulcet.bench.server import LocalServer
from dulcet.bench.stages import Stages
from dulcet.bench.wire import Target
from dulcet.bench.workload import Workload

_FIRST_LEVEL = 16


@dataclass(frozen=True)
class Plan:
    """What to measure. With no `streams`, the most that hold `p99_ms` are searched for."""

    lengths: Sequence[float]
    repeats: int
    streams: Sequence[int]
    max_streams: int
    seconds: float
    p99_ms: float


@dataclass(frozen=True)
class Report:
    """The results. The last three are None for a server that the benchmark did not start."""

    by_length: list[AtLength]
    by_streams: list[UnderLoad]
    p99_ms: float
    capacity: int
    first_score_seconds: float | None
    memory_mb_per_stream: float | None
    stages: Stages | None


def benchmark(
    server: Target | LocalServer,
    workload: Workload,
    plan: Plan,
    stages: Stages | None,
    progress: Callable[[str], None],
) -> Report:
    local = server if isinstance(server, LocalServer) else None
    target = server.target if isinstance(server, LocalServer) else server
    first_score = measures.first_score_seconds(local, workload) if local else None
    by_length = []
    for seconds in plan.lengths:
        for flush in (False, True):
            progress(f"One stream, {seconds:g} s utterances{', flushed' * flush}")
            by_length.append(
                measures.at_length(target, workload, seconds, plan.repeats, flush=flush)
            )
    idle_mb = local.memory_mb() if local else 0.0

    def measure(streams: int) -> UnderLoad:
        progress(f"{streams} streams")
        return measures.under_load(server, workload, streams, plan.seconds)

    levels = [measure(streams) for streams in sorted(plan.streams)]
    levels = levels or measures.find_capacity(measure, plan.p99_ms, _FIRST_LEVEL, plan.max_streams)
    most = levels[-1]
    memory = round((most.memory_mb - idle_mb) / most.streams, 2) if most.memory_mb else None
    capacity = measures.capacity(levels, plan.p99_ms)
    return Report(by_length, levels, plan.p99_ms, capacity, first_score, memory, stages)


def as_table(report: Report) -> str:
    percentiles = f"{'p50':>7}{'p95':>7}{'p99':>7}{'max':>7}"
    lines = [
        f"{'Milliseconds to the score':29}{'from the decision':^28}{'from the last speech':^28}"
        f"{'server':>7}{'CPU ms':>8}",
        f"{'':22}{'scores':>7}{percentiles}{percentiles}{'p50':>7}{'per s':>8}",
    ]
    for row in report.by_length:
        lines.append(_line(f"{row.seconds:g} s, then {row.ended_by}", row.latency, None))
    for level in report.by_streams:
        lines.append(
            _line(f"{level.streams} streams", level.latency, level.cpu_ms_per_audio_second)
        )
    beyond = [level.latency for level in report.by_streams if level.streams > report.capacity]
    qualifier = ""
    if not beyond:
        qualifier = " (no more were tried)"
    elif beyond[0].generator_limited:
        qualifier = " (the load generator is the limit, not the server)"
    lines += ["", f"Most streams at p99 <= {report.p99_ms:g} ms: {report.capacity}{qualifier}"]
    if report.first_score_seconds is not None:
        lines.append(f"First score after a start: {report.first_score_seconds:.2f} s")
        lines.append(f"Memory per stream: {report.memory_mb_per_stream:.2f} MB")
    if report.stages is not None:
        lines += ["", "While speaking, CPU ms per second of speech"]
        lines += [f"  {name:30}{ms:7.2f}" for name, ms in report.stages.while_speaking.items()]
        lines += ["At the end of a 6 s utterance, ms"]
        lines += [f"  {name:30}{ms:7.2f}" for name, ms in report.stages.at_the_end.items()]
    return "\n".join(lines)


def _line(label: str, latency: Latency, cpu_ms: float | None) -> str:
    line = f"{label:22}{latency.scores:7}"
    if latency.from_decision and latency.from_speech and latency.in_server:
        delays = *astuple(latency.from_decision), *astuple(latency.from_speech)
        line += "".join(f"{ms:7.{int(ms < 1000)}f}" for ms in (*delays, latency.in_server.p50))
        line += "" if cpu_ms is None else f"{cpu_ms:8.1f}"
    notes = [f"{count} {code}" for code, count in latency.failures.items()]
    notes += ["generator fell behind"] * latency.generator_limited
    return line + "".join(f"  {note}" for note in notes)
