"""`uptdnet inspect`."""

from typing import TYPE_CHECKING, Annotated

import typer

from uptdnet.cli.output import show, show_json
from uptdnet.cli.reading import ReadLog, reads_log
from uptdnet.text import printable, table

if TYPE_CHECKING:
    from uptdnet.index.summary import Summary


def _shortened(header: list[str], rows: list[list[object]], top: int) -> str:
    more = f"\n... and {len(rows) - top:,} more: see --top or --json" if len(rows) > top else ""
    return table(header, rows[:top]) + more


def _sections(summary: "Summary", top: int) -> list[str]:
    totals = {
        "Check-ins": f"{summary['checkins']:,}, of which {summary['visitor_checkins']:,} are visitors'",
        "Users": f"{summary['users']:,}",
        "Places": f"{summary['pois']:,}, of which {summary['private_pois']:,} are private",
        "Categories": f"{summary['categories']:,}",
        "Cities": f"{len(summary['cities']):,}",
        "First": summary["first"],
        "Last": summary["last"],
    }
    flows: list[list[object]] = [list(flow.values()) for flow in summary["flows"]]
    categories: list[list[object]] = [[cell or "-" for cell in each.values()] for each in summary["category_kinds"]]
    outliers = [
        f"The account {each['user']!r} has {each['checkins']:,} check-ins, far more than anyone else, so the default "
        "model does not learn from it or count it as one of the crowd."
        for each in summary["outlier_accounts"][:top]
    ]
    return [
        "\n".join(f"{title:<12}{value}" for title, value in totals.items()),
        table(["Dropped", "Rows"], summary["dropped"].items()) if summary["dropped"] else "No row was dropped.",
        _shortened(["City", "Check-ins"], [[*city] for city in summary["cities"].items()], top),
        _shortened(["Home", "Visited", "Users", "Places", "Check-ins"], flows, top),
        table(["Kind", "Places"], summary["kinds"].items()),
        *([_shortened(["Category", "Kind", "Subkind", "Places"], categories, top)] if categories else []),
        "\n".join(f"- {printable(note)}" for note in [*outliers, *summary["notes"]]),
    ]


@reads_log
def inspect(
    read_log: ReadLog,
    top: Annotated[
        int, typer.Option(min=1, metavar="N", help="How many cities, pairs of cities and categories to list.")
    ] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print everything as JSON.")] = False,
) -> None:
    """Show what was read and dropped, the cities, who travels where, and how categories were taken."""
    from uptdnet.index.summary import summarise

    summary = summarise(read_log())
    if as_json:
        show_json(summary)
    else:
        show("\n\n".join(_sections(summary, top)))
