"""Latency and switches over time."""

from statistics import fmean

from matplotlib.figure import Figure

from adamant_ml.dds import PROFILES


def plot(traces, phases, path):
    """``traces`` holds one run of each policy to draw, the adaptive one among them."""
    figure = Figure(figsize=(12, 7), layout="constrained")
    latency, choice = figure.subplots(2, sharex=True, height_ratios=[3, 1.3])
    seconds = phases[0].seconds
    step, end = seconds / 30, seconds * len(phases)
    for name, trace in traces.items():
        stretches = {n * step: trace.latencies_ms(n * step, (n + 1) * step) for n in range(30 * len(phases))}
        means = [fmean(latencies) if latencies else float("nan") for latencies in stretches.values()]
        is_ours = name == "adaptive"
        latency.plot(list(stretches), means, label=name, linewidth=2 if is_ours else 1, zorder=2 + is_ours)
    latency.set(yscale="log", ylabel="Mean latency, ms")
    latency.legend(loc="upper left")

    names, ours = [profile.name for profile in PROFILES], traces["adaptive"]
    times = [0, *(at for at, _ in ours.switches), end]
    used = [
        names.index(name) for name in (ours.first_profile, *(switch.profile for _, switch in ours.switches))
    ]
    choice.step(times, [*used, used[-1]], where="post")
    choice.set(yticks=range(len(names)), yticklabels=names, xlabel="Seconds", ylabel="Profile", xlim=(0, end))

    for number, (link, rate_hz, payload_bytes, _) in enumerate(phases):
        label = f"{link.loss_pct:g}% loss\n{rate_hz} Hz x {payload_bytes:,} B\n{link.capacity_kbit:,} kbit/s"
        latency.text((number + 0.5) / len(phases), 1.01, label, ha="center", transform=latency.transAxes)
        for axes in (latency, choice):
            axes.axvline(number * seconds, color="0.85", zorder=0)
    figure.savefig(path, dpi=110)
