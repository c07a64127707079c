"""The `actionseg` command, made from the functions in `commands/`."""

import inspect
import json
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from typer.core import TyperCommand

import segmentation
from segmentation.commands.protocol import Command
from segmentation.errors import ActionsegError, UsageError
from segmentation.progress import warn
from segmentation.registry import COMMANDS
from segmentation.settings import Places, Settings, flag

app = typer.Typer(
    help="Find which step happens when in every video of an archive.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class _Grouped(TyperCommand):
    def format_options(self, context: Any, formatter: Any) -> None:
        groups: dict[str, list[Any]] = defaultdict(list, Arguments=[], Options=[])
        for parameter in self.get_params(context):
            usual = "Arguments" if parameter.param_type_name == "argument" else "General"
            groups[getattr(parameter, "rich_help_panel", None) or usual].append(parameter.get_help_record(context))
        for title in sorted(filter(groups.get, groups), key=lambda title: title.startswith("Ablations")):
            with formatter.section(title):
                formatter.write_dl(groups[title])


def _setting(settings: type[Settings], name: str, first: bool) -> Any:
    kind, metavar = settings.model_fields[name].annotation, None
    flags = [flag(name)] if name.endswith("_") else []
    if Places in get_args(kind):
        kind, metavar = list[str], "FOLDER"
    elif settings.asks_for_default(name, "auto"):  # that word is no number, so the settings read the value
        own, kind = get_args(kind)[0], str
        is_choice = get_origin(own) is Literal
        metavar = f"[{'|'.join(get_args(own))}]" if is_choice else {int: "INTEGER", float: "FLOAT"}.get(own, "PATH")
    group = "Options" if first else settings.group_of(name)
    option = typer.Option(*flags, help=settings.help(name), metavar=metavar, rich_help_panel=group)
    return Annotated[kind | None, option]  # type: ignore[operator]


def _parameter(parameter: inspect.Parameter, command: Command) -> inspect.Parameter:
    name = parameter.name
    if command.settings and name in command.settings.model_fields:
        return parameter.replace(annotation=_setting(command.settings, name, name in command.first))
    kind, text = get_args(parameter.annotation)
    if any(get_origin(one) is Mapping for one in get_args(kind)):
        kind = list[str] | None
    elif kind not in (bool, int):
        kind = str | None
    is_option = parameter.kind is parameter.KEYWORD_ONLY
    described = typer.Option(help=text) if is_option else typer.Argument(help=text)
    return parameter.replace(annotation=Annotated[kind, described])


def _pairs(words: list[str]) -> dict[str, str]:
    if bare := next((word for word in words if "=" not in word[1:]), None):
        raise UsageError(f'{bare} is not of the form step-03="pour milk"')
    return {word[: word.index("=", 1)]: word[word.index("=", 1) + 1 :] for word in words}


def _register(function: Callable[..., Any], command: Command) -> None:
    parameters = [_parameter(parameter, command) for parameter in inspect.signature(function).parameters.values()]
    if command.has_json:
        flag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
        parameters.append(inspect.Parameter("as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=flag))

    def run(**given: Any) -> None:
        as_json = given.pop("as_json", False)
        given = {name: value for name, value in given.items() if value is not None}
        given |= {
            name: _pairs(value) for name, value in given.items() if isinstance(value, list) and not command.settings
        }
        if command.settings:  # here too, so that a usage error need not wait for the imports
            command.settings.check_each({name: given[name] for name in given.keys() & command.settings.model_fields})
        result = function(**given)
        if as_json:
            print(json.dumps(result, indent=2, sort_keys=True))
        elif command.show:
            command.show(result)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    app.command(function.__name__, cls=_Grouped, help=(function.__doc__ or "").partition("\f")[0])(run)


for _name in COMMANDS:
    _register(_function := getattr(segmentation, _name), _function.command)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="actionseg")
    except ActionsegError as error:
        warn(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
