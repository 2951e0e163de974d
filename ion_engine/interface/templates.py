"""Jinja, set up as `transformers` sets it up for chat templates. Importing this loads jinja2."""

import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from traceback import walk_tb
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ion_engine.interface.escaping import Escaped
from ion_engine.runtime.errors import IonError


class _Generation(Extension):
    """`{% generation %}`: writes the variables `_opening` and `_closing` around what the assistant writes."""

    tags = {"generation"}  # noqa: RUF012 (Jinja's own declaration)

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        opening, closing = (nodes.Output([nodes.Name(name, "load")]) for name in ("_opening", "_closing"))
        return nodes.Scope([opening, *body, closing]).set_lineno(line)


@jinja2.pass_context
def _tojson(
    context: Context, value: Any, ensure_ascii: bool = False, indent: Any = None, **layout: Any
) -> str:
    """Unlike Jinja's own filter, it leaves `<` and `&` alone. Stand-ins are never escaped."""
    text = json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, **layout)
    for stand_in in context["_stand_ins"] if ensure_ascii else "":
        text = text.replace(json.dumps(stand_in)[1:-1], stand_in)
    return text


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


class _Sandbox(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """`message.role` is most of what a template does, and Jinja gets to it by catching an error."""
        if type(obj) is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(None, obj, attribute)
        return super().getattr(obj, attribute)


_DICT_ATTRIBUTES = frozenset(dir(dict))
_environment = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])
_environment.filters["tojson"] = _tojson
_environment.globals.update(
    raise_exception=_raise_exception, strftime_now=lambda layout: datetime.now().strftime(layout)
)


@lru_cache(maxsize=16)
def compiled(template: str) -> jinja2.Template:
    try:
        tree = _environment.parse(template)
        _check_loop_controls(tree, in_loop=False)
        ready = _environment.from_string(tree)
        ready.globals = dict(ready.globals)  # each run copies them, which is slow for Jinja's `ChainMap`
        return ready
    except jinja2.TemplateSyntaxError as error:
        raise IonError(
            f"The chat template is wrong at line {error.lineno}: {_one_line(error.message)}."
        ) from None
    except (RecursionError, SyntaxError):  # Python refuses more than 20 nested loops
        raise IonError("The chat template is nested too deeply.") from None


def _check_loop_controls(node: nodes.Node, *, in_loop: bool) -> None:
    """`transformers` compiles a generation block, like a macro, to a function, which `break` cannot leave."""
    if isinstance(node, nodes.Break | nodes.Continue) and not in_loop:
        tag = type(node).__name__.lower()
        raise jinja2.TemplateSyntaxError(
            f"{{% {tag} %}} must be inside a loop, and cannot leave a macro or a generation block",
            node.lineno,
        )
    in_loop = in_loop and not isinstance(node, nodes.Scope | nodes.Macro | nodes.CallBlock)
    for child in node.iter_child_nodes():
        in_body = isinstance(node, nodes.For) and any(child is each for each in node.body)
        _check_loop_controls(child, in_loop=in_loop or in_body)


def run(template: str, roles: Mapping[str, str], escaped: Escaped) -> str:
    """What the template writes, with `escaped.brackets` around each generation block."""
    ready = compiled(template)
    try:
        return ready.render(
            {**roles, **escaped.variables},
            _opening=escaped.brackets[0],
            _closing=escaped.brackets[1],
            _stand_ins=escaped.stand_ins.values(),
        )
    except Exception as error:  # a template is a program, and can fail in any way
        frames = walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == "<template>"]
        place = f" at line {lines[-1]}" if lines else ""
        raise IonError(f"The chat template failed{place}: {_one_line(error)}.") from None


def literals(template: str) -> Iterator[str]:
    """The fixed text of a template, without its comments and code."""
    compiled(template)
    for node in _environment.parse(template).find_all((nodes.Const, nodes.TemplateData)):
        yield str(node.as_const(nodes.EvalContext(_environment)))


def _one_line(message: object) -> str:
    return " ".join(str(message).split()).rstrip(".!")
