"""The `actionseg` command. Options come from the settings classes."""

import inspect
import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

import segmentation
from segmentation.errors import ActionsegError, UsageError
from segmentation.progress import warn
from segmentation.settings import (
    DiscoverSettings,
    EvaluateSettings,
    ExportSettings,
    ExtractSettings,
    PredictSettings,
    Settings,
    TrainSettings,
)

app = typer.Typer(
    help="Find which step happens when in every video of an archive.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Source = Annotated[str, typer.Argument(help="Videos or feature files, or a manifest of them: a path or s3:// URI.")]
Out = Annotated[str, typer.Argument(help="Where the result lies: a path or s3:// URI.")]
Config = Annotated[str | None, typer.Option(help="A TOML file of options; the command line overrides it.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _metavar(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return f"[{'|'.join(get_args(kind))}]"
    return {int: "INTEGER", float: "FLOAT"}.get(kind, "PATH")


def _command(settings: type[Settings]) -> Callable[[Callable[..., None]], None]:
    """Registers a command whose `**options` are those fields of `settings` that the user gave."""

    def register(function: Callable[..., None]) -> None:
        signature = inspect.signature(function)
        parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        for name, field in settings.model_fields.items():
            kind: Any = field.annotation
            metavar = None
            if settings.asks_for_default(name, "auto"):  # that word is no number, so the settings read the value
                kind, metavar = str, _metavar(get_args(kind)[0])
            plain = field.is_required() or field.default in (None, False)
            option = typer.Option(
                help=f"{field.description}{'' if plain else f' [default: {field.default}]'}", metavar=metavar
            )
            annotation = Annotated[kind | None, option]
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            )

        def command(**given: Any) -> None:
            given = {name: value for name, value in given.items() if value is not None}
            # Checked here too, so that a usage error need not wait for the imports.
            settings.check_each({name: given[name] for name in given.keys() & settings.model_fields})
            function(**given)

        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        app.command(function.__name__, help=function.__doc__)(command)

    return register


@_command(DiscoverSettings)
def discover(source: Source, out: Out, config: Config = None, **options: Any) -> None:
    """Find the steps that the recordings share. Run again, it redoes only what changed."""
    segmentation.discover(source, out, config=config, **options)


@_command(ExtractSettings)
def extract(source: Source, out: Out, config: Config = None, **options: Any) -> None:
    """Write each video's features to OUT/<video>.npy."""
    segmentation.extract(source, out, config=config, **options)


@_command(TrainSettings)
def train(
    source: Source,
    model: Annotated[str, typer.Argument(help="Where the model goes: a path or s3:// URI.")],
    config: Config = None,
    **options: Any,
) -> None:
    """Fine-tune a hand-enhanced TSM on labelled videos. Run again, it resumes."""
    segmentation.train(source, model, config=config, **options)


@_command(PredictSettings)
def predict(source: Source, out: Out, config: Config = None, **options: Any) -> None:
    """Segment videos with a trained model. Run again, it redoes only what changed."""
    segmentation.predict(source, out, config=config, **options)


@app.command()
def view(
    out: Out,
    port: Annotated[int, typer.Option(help="On loopback; 0 takes a free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page.")] = True,
) -> None:
    """Show the report, where a click plays a segment and steps can be named."""
    segmentation.view(out, port=port, browser=browser)


@app.command()
def name(
    out: Out,
    names: Annotated[
        list[str] | None, typer.Argument(help='Such as step-03="pour milk". None lists the names.')
    ] = None,
    activity: Annotated[str | None, typer.Option(help="Whose steps, where there are several.")] = None,
) -> None:
    """Name steps. Steps with one name are merged, and an empty name undoes the merge, or else the name."""
    if bare := next((pair for pair in names or () if "=" not in pair[1:]), None):
        raise UsageError(f'{bare} is not of the form step-03="pour milk"')
    wanted = {pair[:at]: pair[at + 1 :] for pair in names or () if (at := pair.index("=", 1))}
    for step, text in segmentation.name(out, wanted, activity=activity).items():
        print(f"{step}\t{text}")


@_command(ExportSettings)
def export(
    out: Out,
    dest: Annotated[str, typer.Argument(help="A folder, or a .csv or .json file: a path or s3:// URI.")],
    config: Config = None,
    **options: Any,
) -> None:
    """Write the result in another tool's format."""
    written = segmentation.export(out, dest, config=config, **options)
    warn(f"wrote {' and '.join(written)}" if len(written) <= 2 else f"wrote {len(written):,} files in {dest}")


@app.command()
def figures(
    out: Out,
    video: Annotated[str, typer.Argument(help="One of the result's videos.")],
    dest: Annotated[str, typer.Argument(help="A .png, .pdf or .svg file: a path or s3:// URI.")],
    labels: Annotated[str | None, typer.Option(help="True labels, for a second ribbon.")] = None,
    overwrite: Annotated[bool, typer.Option(help="Replace DEST if it exists and differs.")] = False,
) -> None:
    """Draw the TAEC paper's figures for one video: similarities, likelihoods with the decoded path, and ribbons."""
    segmentation.figures(out, video, dest, labels=labels, overwrite=overwrite)


@_command(EvaluateSettings)
def evaluate(out: Out, as_json: AsJson = False, config: Config = None, **options: Any) -> None:
    """Score a result against true labels."""
    scores = segmentation.evaluate(out, config=config, **options)
    if as_json:
        print(json.dumps(scores, indent=2, sort_keys=True))
        return
    print(f"{scores['videos']} videos; matching: {scores['matching']}; background: {', '.join(scores['background'])}")
    print(
        f"{'':16}{'with background':>24}{'without background':>24}\n{'':16}" + f"{'result':>10}{'equal slices':>14}" * 2
    )
    for metric in scores["result"]["with_background"]:
        cells = [
            f"{scores[who][frames].get(metric, float('nan')):{width}.1f}"
            for frames in ("with_background", "without_background")
            for who, width in (("result", 10), ("equal_slices", 14))
        ]
        print(f"{metric:16}{''.join(cells)}")


@app.command()
def runs(
    out: Out,
    restore: Annotated[str | None, typer.Option(help="Make this run the result again.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the runs that OUT keeps, the current one first."""
    records = segmentation.runs(out, restore=restore)
    if as_json:
        print(json.dumps(records, indent=2))
        return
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


@app.command()
def nightly(
    config: Annotated[str, typer.Argument(help="A TOML file of archives: a path or s3:// URI.")],
) -> None:
    """Run discover on every archive that CONFIG lists, and print a JSON summary of each."""
    summaries = segmentation.nightly(config)
    print(json.dumps([asdict(summary) for summary in summaries], indent=2))
    if failed := sum(summary.status == "failed" for summary in summaries):
        raise ActionsegError(f"{failed} of {len(summaries)} archives failed")


@app.command()
def demo(folder: Annotated[str, typer.Argument(help="Where the videos and the result go.")] = "demo") -> None:
    """Render a small procedure as video files, and discover its steps."""
    segmentation.demo(folder)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="actionseg")
    except ActionsegError as error:
        warn(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
