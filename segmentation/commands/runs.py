from typing import Annotated, Any

from segmentation.commands.protocol import Command, Out


def _show(records: list[dict[str, Any]]) -> None:
    print(f"{'run':29}{'videos':>8}{'skipped':>9}{'added':>7}{'changed':>9}{'removed':>9}  labels")
    for record in records:
        notes = record.get("activities", {}).values()
        kept = min((n["frames_kept"] for n in notes if n["frames_kept"] is not None), default=None)
        labels = f"{sum(len(n['new']) for n in notes)} new, {sum(len(n['retired']) for n in notes)} retired"
        labels += "" if kept is None else f", {kept:.0%} of frames kept"
        print(
            "{run:29}{videos:8}{skipped:9}{added:7}{changed:9}{removed:9} ".format(**record, **record["changes"]),
            f"restored from {record['restored']}" if "restored" in record else labels,
        )


@Command(show=_show, has_json=True)
def runs(out: Out, *, restore: Annotated[str | None, "Make this run the result again."] = None) -> list[dict[str, Any]]:
    """List the runs that OUT keeps, the current one first."""
    from segmentation.archive.results.history import list_runs

    return list_runs(out, restore)
