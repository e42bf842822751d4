"""Results as JSON, Markdown and a chart."""

import json
import statistics


def best_peer(times):
    return min((name for name in times if name != "xpcv"), key=times.get, default=None)


def ratio(times):
    return times[best_peer(times)] / times["xpcv"] if best_peer(times) else float("nan")


def rounded(milliseconds):
    return f"{float(f'{milliseconds:.3g}'):g}"


def marked(text, is_short):
    return f"**{text} (short)**" if is_short else text


def table(header, rows):
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def speed_table(speed, targets):
    counts = sorted({threads for row in speed.values() for threads in row["cpu"]}, key=int)
    rows, portable = [], any("portable" in row for row in speed.values())
    for name, row in speed.items():
        single = row["cpu"][counts[0]]
        ratios = [ratio(row["cpu"][count]) if count in row["cpu"] else float("nan") for count in counts]
        peer = best_peer(single)
        cells = [
            name,
            rounded(single["xpcv"]),
            peer or "none installed",
            rounded(single[peer]) if peer else "",
        ]
        cells += [marked(f"{each:.2f}", each < row["target"]) for each in ratios]
        cells += [f"{row['target']:g}"] * targets
        without = rounded(row["portable"]) + row.get("portable_job", "") if "portable" in row else ""
        rows.append(cells + [without] * portable)
    by_threads = [f"Ratio, {count} thread{'s' * (count != '1')}" for count in counts]
    text = table(
        [
            "Work",
            "xpcv, ms",
            "Fastest peer",
            "Peer, ms",
            *by_threads,
            *["Target"] * targets,
            *["No kernels, ms"] * portable,
        ],
        rows,
    )
    compared = [
        row["cpu"] for row in speed.values() if not row["baseline"] and best_peer(row["cpu"][counts[0]])
    ]
    if compared:
        means = [statistics.geometric_mean(ratio(row[n]) for row in compared if n in row) for n in counts]
        text += "\n\nGeometric mean of the ratios: " + ", ".join(f"{mean:.2f}" for mean in means) + "."
    return text


def markdown(results, targets=True):
    """The targets are for contributors, so the manual leaves them out."""
    parts = [f"Measured on {results['machine']}."]
    if results["speed"]:
        parts += ["### Speed on the CPU", speed_table(results["speed"], targets)]
    parts += [results["everyday"].strip()] if results.get("everyday") else []
    on_gpu = [
        [name, who, rounded(ms)]
        for name, row in results["speed"].items()
        for who, ms in row.get("gpu", {}).items()
    ]
    if on_gpu:
        parts += ["### Speed on the GPU", table(["Work", "By", "ms"], on_gpu)]
    rows = [
        [
            s["name"],
            f"{s['value']:.4g}",
            *[f"{'≥' if s['higher'] else '≤'} {s['target']:g}" + ", **short**" * (not s["met"])] * targets,
            s["note"],
        ]
        for scores in results["scores"].values()
        for s in scores
    ]
    if rows:
        parts += [
            "### Accuracy, memory and start-up",
            table(["Measure", "xpcv", *["Target"] * targets, "Note"], rows),
        ]
    return "\n\n".join(parts) + "\n"


def chart(speed, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1 + 0.32 * len(speed)), layout="constrained")
    axes = figure.subplots()
    ratios = [ratio(next(iter(row["cpu"].values()))) for row in speed.values()]
    axes.bar_label(
        axes.barh(list(speed), [each - 1 for each in ratios], left=1), [f" {each:.1f}× " for each in ratios]
    )
    axes.axvline(1, color="black", linewidth=1)
    axes.set(
        xscale="log",
        xlim=(min(1, *ratios) / 2, max(1, *ratios) * 2.5),
        xlabel="the fastest peer's time over xpcv's, on one thread",
    )
    axes.invert_yaxis()
    figure.savefig(path, dpi=90)


def write(results, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_text(
        json.dumps(results, indent=1, ensure_ascii=False) + "\n", encoding="utf-8"
    )
    (folder / "results.md").write_text(markdown(results), encoding="utf-8")
    if results["speed"]:
        try:
            chart(results["speed"], folder / "results.png")
        except ModuleNotFoundError:
            print("no chart: Matplotlib is not installed")


def publish(results, docs):
    """Replace the Results section of the manual's page, and its chart."""
    page = docs / "performance.md"
    before, _, rest = page.read_text(encoding="utf-8").partition("## Results\n")
    after = rest[rest.index("\n## ") :]
    tables = markdown(results, targets=False)
    chart(results["speed"], docs / "images" / "speed.png")
    page.write_text(
        f"{before}## Results\n\n![Speed ratios](images/speed.png)\n\n{tables}{after}",
        encoding="utf-8",
    )
