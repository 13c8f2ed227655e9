"""A report's sections, in order: the findings put into words and tables."""

from collections.abc import Iterator

from adamant_ml._measurements import Measurements
from adamant_ml._report.anatomy import Layer
from adamant_ml._report.blocks import (
    Bar,
    Bars,
    Block,
    Cell,
    Folded,
    Grid,
    Keyed,
    Paragraph,
    Plot,
    Section,
    Table,
    Wins,
)
from adamant_ml._report.facts import SAFE, Candidate, Facts
from adamant_ml._report.findings import Findings
from adamant_ml._report.opening import measure_name, verdict_section
from adamant_ml._report.ties import ASSUMED_NOISE
from adamant_ml._report.verdict import CONFIDENCE, Environment
from adamant_ml._report.wording import ABSENT, counted, listing, number, percent, quoted, reading, size
from adamant_ml._schema import option_text

MOST_FEATURES = 8
"""An environment with more is shown by the few that matter most."""
FEW_FEATURES = 4
TIES_SHOWN = 5


def outline(found: Findings) -> list[Section]:
    runs, facts, verdict = found.measurements, found.facts, found.verdict
    model = Section("model", "The model", list(model_blocks(found)))
    if not (runs and facts and verdict):
        return [Section("verdict", "No verdict without measurements", list(unmeasured_blocks(found))), model]
    return [
        verdict_section(verdict, runs, facts),
        Section(
            "candidates", "Candidates for unknown environments", list(candidate_blocks(found, runs, facts))
        ),
        Section("winners", "Which option wins where", list(winner_blocks(found, runs))),
        Section("features", "Features that matter", list(feature_blocks(found))),
        Section("ties", "Near-ties", list(tie_blocks(found))),
        Section("next", "What to measure next", list(suggestion_blocks(found))),
        model,
    ]


def unmeasured_blocks(found: Findings) -> Iterator[Block]:
    origin = (
        "This model was stripped of its measurements for export. The fitted file has the full report."
        if "index" in found.parts
        else "This model was imported. It answers as its source does, and knows no environments or costs."
    )
    yield Paragraph(origin)
    yield Paragraph(
        "To judge it on measurements, call selector.evaluate(runs) or AccuLate.measure(selector, runs)."
    )


def gap_text(candidate: Candidate) -> str:
    if candidate.gap_closed is None:
        return ABSENT
    error = f" ± {candidate.gap_error:.2f}" if candidate.gap_error else ""
    return f"{candidate.gap_closed:z.2f}{error}"


def candidate_blocks(found: Findings, runs: Measurements, facts: Facts) -> Iterator[Block]:
    if found.acculate:
        yield Plot()
    rows = [
        [
            name + " (chosen)" * (name == facts.chosen) + " (late)" * (not each.meets_deadline),
            percent(each.accuracy, 3),
            gap_text(each),
            (number if runs.has_costs else percent)(each.mean_cost),
            number(each.latency_us),
            number(each.p99_us),
            number(found.acculate[name].score if each.total else None),
            size(each.size_bytes),
        ]
        for name, each in found.candidates.items()
    ]
    measure = measure_name(runs).capitalize()
    header = ["Candidate", "Accuracy", "Gap closed", measure, "Mean µs", "p99 µs", "AccuLate", "Size"]
    yield Table(header, "<>>>>>>>", rows, marked=list(found.candidates).index(facts.chosen))
    deadline = f" The deadline is {number(facts.deadline_us)} µs, on p99." if facts.deadline_us else ""
    yield Paragraph(f"The fallback is {facts.chosen}. {facts.reason}{deadline}")
    if facts.guarded:
        guarded = listing([quoted(runs.options[option]) for option in facts.guarded])
        yield Paragraph(f"It refuses these options near environments where they collapsed: {guarded}.")
    if facts.cost_error is not None and runs.has_costs:
        yield Paragraph(
            f"Where it guesses, expected_cost is within {percent(facts.cost_error)} of the measured cost "
            f"half the time, and within {percent(facts.cost_error_p90)} nine times in ten."
        )
    yield Paragraph(
        f'"{SAFE}" always gives the safe option. Gap closed is 0 for it and 1 for the best pick everywhere, '
        "± one standard error. AccuLate is (percent wrong + 1) x mean µs: lower is better, but it rewards "
        "fast wrong answers. Times are those of the C core on the machine that fitted the model.",
        aside=True,
    )


def winner_blocks(found: Findings, runs: Measurements) -> Iterator[Block]:
    keyed = {each.option: Keyed(option_text(each.option), key) for key, each in enumerate(found.standings)}
    if chart := found.winner_map:
        cells = [
            [[Wins(keyed[option], wins) for option, wins in cell] for cell in row] for row in chart.cells
        ]
        feature, labels = (chart.rows.feature, chart.rows.labels) if chart.rows else ("", [""])
        yield Grid(
            chart.columns.feature, chart.columns.labels, feature, list(zip(labels, cells, strict=True))
        )
        explanation = (
            "Each cell names its most frequent winner, and how many of its measured environments that won."
        )
        yield Paragraph(explanation, aside=True)
    header = ["Option", "Wins", measure_name(runs).capitalize(), "Worst regret", "Measured in", "Failed runs"]
    rows: list[list[Cell]] = [
        [
            keyed[each.option],
            f"{each.wins:,}",
            (number if runs.has_costs else percent)(each.mean_cost),
            number(each.worst_regret),
            f"{each.measured:,}",
            f"{each.failed_runs:,}",
        ]
        for each in found.standings
    ]
    width = 3 if not runs.has_costs else 6 if any(each.failed_runs for each in found.standings) else 5
    yield Table(header[:width], "<>>>>>"[:width], [row[:width] for row in rows])


def feature_blocks(found: Findings) -> Iterator[Block]:
    useful = {name: share for name, share in found.importance.items() if share}
    if not useful:
        yield Paragraph(
            "No feature improved the fallback's picks in environments that it was not trained on."
        )
        return
    shown, largest = list(useful)[:MOST_FEATURES], max(useful.values())
    yield Bars([Bar(name, useful[name] / largest, percent(useful[name])) for name in shown])
    if others := list(useful)[MOST_FEATURES:]:
        rest = percent(sum(useful[name] for name in others))
        yield Paragraph(f"The other {rest} is spread over {counted(len(others), 'feature')}.")
    if idle := [name for name in found.importance if name not in useful]:
        yield Paragraph(f"No effect was found for {listing(idle)}.")
    yield Paragraph(
        "A feature's share of the harm done to held-out picks by shuffling its readings. Features that move "
        "together can stand in for each other.",
        aside=True,
    )


def environment_cell(found: Findings, environment: Environment) -> Cell:
    pairs = {name: f"{name}={reading(value)}" for name, value in environment.items()}
    if len(pairs) <= MOST_FEATURES:
        return " ".join(pairs.values())
    leading = " ".join(pairs[name] for name in list(found.importance)[:FEW_FEATURES])
    return Folded(f"{leading} and {len(pairs) - FEW_FEATURES:,} more", " ".join(pairs.values()))


def tie_blocks(found: Findings) -> Iterator[Block]:
    ties = found.near_ties
    if not ties:
        yield Paragraph("The table has no costs, so it does not show how close the runners-up were.")
        return
    if not ties.compared:
        yield Paragraph("No environment has a winner and a measured runner-up to compare.")
        return
    where = f"{ties.count:,} of {counted(ties.compared, 'environment')}"
    yield Paragraph(f"The winner is within noise of the runner-up in {where}.")
    if ties.closest:
        rows = [
            [
                environment_cell(found, tie.environment),
                *map(option_text, (tie.winner, tie.runner_up)),
                *map(number, (tie.cost, tie.margin, tie.noise)),
            ]
            for tie in ties.closest
        ]
        yield Table(
            ["Environment", "Winner", "Runner-up", "Best", "Margin", "Noise"], "<<<>>>", rows, TIES_SHOWN
        )
    methods = []
    if ties.repeated:
        methods.append(f"Noise is the {CONFIDENCE:.0%} interval of the difference, from repeated runs.")
    if once := ties.compared - ties.repeated:
        assumed = f"noise is assumed to be {ASSUMED_NOISE:.0%} of the winner's cost"
        methods.append(f"In {counted(once, 'environment')} without repeated runs, {assumed}.")
    yield Paragraph(" ".join(methods), aside=True)


def suggestion_blocks(found: Findings) -> Iterator[Block]:
    if not found.measure_next:
        yield Paragraph(
            "Nothing between the measured environments stands out. Try readings beyond their range."
        )
        return
    tasks = {"new": "all options", "unmeasured": "{}", "repeat": "{} again"}
    rows = [
        [
            environment_cell(found, each.environment),
            tasks[each.kind].format(listing([quoted(option) for option in each.options])),
            each.reason,
        ]
        for each in found.measure_next
    ]
    yield Table(["Environment", "Run", "Why"], "<<<", rows)


def layer_text(layer: Layer) -> str:
    kind = layer.kind if layer.kind in ("dense", "weigh") else f"{layer.kind} kernel"
    return f"{kind} {layer.inputs}x{layer.outputs}" + f" {layer.activation}" * (
        layer.activation != "identity"
    )


def model_blocks(found: Findings) -> Iterator[Block]:
    model, facts = found.model, found.facts
    yield Paragraph(
        f"It reads {counted(len(model.features), 'feature')} ({listing(model.features)}) and picks among "
        f"{counted(len(model.options), 'option')} ({listing([option_text(each) for each in model.options])})."
    )
    rows: list[list[Cell]] = [
        [
            name.capitalize() if "index" in found.parts else "Imported model",
            size(part.size_bytes),
            ABSENT if part.operations is None else f"{part.operations:,}",
            f"{part.precision}: {', '.join(map(layer_text, part.layers))}"
            if part.precision
            else counted(model.handle.known_count, "known environment"),
        ]
        for name, part in found.parts.items()
    ]
    if stripped := len(model.section("MEAS")) + len(model.section("REPT")):
        rows.append(["Measurements and report", size(stripped), ABSENT, "left out of an export to C"])
    rows.append(["Whole file", size(found.size_bytes), f"{found.operations:,}", "on the longer path"])
    yield Table(["Part", "Size", "Operations", "What it is"], "<>><", rows)
    if facts:
        yield Paragraph(known_text(facts, model.handle.known_count))
    note = "Operations are the multiply-adds of one query, which are the same for every input."
    yield Paragraph(f"{note} {settings_text(facts)}" if facts else note, aside=True)


def known_text(facts: Facts, known: int) -> str:
    if facts.hidden_nodes is None:
        return "The index alone answers known environments, each with its best option."
    shape = counted(facts.hidden_nodes, "hidden node") if facts.hidden_nodes else "no hidden layer"
    text = f"Every known environment gets its best option. A network with {shape} answers"
    if not facts.pinned_rows:
        return f"{text} them all, and the index pins none."
    return (
        f"{text} {known - facts.pinned_rows:,}, and the index pins the {facts.pinned_rows:,} that it gets "
        "wrong or only narrowly right."
    )


def settings_text(facts: Facts) -> str:
    names = "known", "fallback", "objective", "deadline_us", "tolerance", "seed"
    settings = ", ".join(
        f"{name}={value!r}" for name in names if (value := getattr(facts, name)) not in (None, {})
    )
    safe = "was named" if facts.safe_was_named else "is the one that does best on average"
    return f"Fitted with {settings}. The safe option {safe}."
