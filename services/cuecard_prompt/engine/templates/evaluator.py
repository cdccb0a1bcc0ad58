"""Evaluates templates and conditions written in a subset of Jinja's syntax.

Jinja only parses. This AST interpreter has no loops, accesses no Python attributes and bounds every
value. It never evaluates a value as a template, so user speech cannot inject code.
"""

import operator
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes

from cuecard.errors import RequestError
from cuecard.language import arithmetic
from cuecard.language.tokenizer import fold_text
from cuecard_prompt.engine.errors import ScenarioError, UnknownNameError
from cuecard_prompt.engine.templates import budget, values
from cuecard_prompt.engine.templates.values import (
    FUNCTIONS,
    is_truthy,
    to_comparable,
    to_number,
    to_text,
)

type Scope = Mapping[str, Any]
MAX_AST_NODES = 300
_ORDERING_OPERATORS = {
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
}
_ALLOWED_NODE_TYPES = (
    *(nodes.Output, nodes.TemplateData, nodes.If, nodes.CondExpr, nodes.Const, nodes.List),
    *(nodes.Name, nodes.Getattr, nodes.Getitem, nodes.BinExpr, nodes.Neg, nodes.Not),
    *(nodes.Concat, nodes.Compare, nodes.Operand, nodes.Call, nodes.Filter),
)
# "{#" is ordinary text here.
_JINJA = Environment(comment_start_string="\0#", comment_end_string="#\0")


def render_template(template: str, scope: Scope) -> str:
    return to_text(evaluate_template(template, scope)).strip()


def evaluate_template(template: Any, scope: Scope) -> Any:
    """Evaluate `template`. A single `{{ … }}` keeps its type, and non-strings pass through."""
    if isinstance(template, list):
        return [evaluate_template(item, scope) for item in template]
    if isinstance(template, dict):
        return {key: evaluate_template(item, scope) for key, item in template.items()}
    if not isinstance(template, str) or "{" not in template:
        return template
    budget.charge_cost(budget.NODE_COST_UNITS)
    return values.to_json_value(_evaluate_body(_parse_template(template).body, scope))


def evaluate_condition(condition: str, scope: Scope) -> bool:
    return is_truthy(evaluate_template(condition_to_template(condition), scope))


def condition_to_template(condition: str) -> str:
    return condition if condition.startswith("{{") else f"{{{{ {condition} }}}}"


def find_variable_names(template: str) -> set[str]:
    """Return the variables that `template` reads. Raise `ScenarioError` if it is invalid."""
    if "{" not in template:
        return set()
    tree = _parse_template(template)
    callee_ids = {id(call.node) for call in tree.find_all(nodes.Call)}
    return {name.name for name in tree.find_all(nodes.Name) if id(name) not in callee_ids}


def find_field_accesses(template: str) -> Iterator[tuple[str, str]]:
    """Yield the variable and field of each `name.field` or `name['field']` in `template`."""
    for node in _parse_template(template).find_all(nodes.Node) if "{" in template else ():
        match node:
            case nodes.Getattr(node=nodes.Name(name=name), attr=field):
                yield name, field
            case nodes.Getitem(node=nodes.Name(name=name), arg=nodes.Const(value=str(field))):
                if values.to_number_or_none(field) is None:
                    yield name, field


@lru_cache(4096)
def _parse_template(template: str) -> nodes.Template:
    try:
        tree = _JINJA.parse(template)
        all_nodes = list(tree.find_all(nodes.Node))
    except TemplateSyntaxError as error:
        hint = "; compare with ==" if "'='" in str(error.message) else ""
        raise ScenarioError(f"{error.message}{hint}") from None
    except RecursionError, ValueError:
        raise ScenarioError("the expression is too long; split it up") from None
    if len(all_nodes) > MAX_AST_NODES:
        raise ScenarioError("the expression is too long; split it up")
    for node in all_nodes:
        if not isinstance(node, _ALLOWED_NODE_TYPES):
            raise ScenarioError(f"'{type(node).__name__.lower()}' is not allowed in a template")
        if (
            isinstance(node, nodes.Call | nodes.Filter)
            and _get_function_name(node) not in FUNCTIONS
        ):
            raise ScenarioError(f"no such function; use {', '.join(FUNCTIONS)}")
    return tree


def _get_function_name(node: nodes.Call | nodes.Filter) -> str:
    callee = node if isinstance(node, nodes.Filter) else node.node
    return "" if node.dyn_args or node.dyn_kwargs else getattr(callee, "name", "")


def _evaluate_body(body: Iterable[nodes.Node], scope: Scope) -> Any:
    parts = [_evaluate_node(node, scope) for node in body]
    return parts[0] if len(parts) == 1 else FUNCTIONS["join"](parts, "")


def _evaluate_node(node: nodes.Node, scope: Scope) -> Any:
    budget.charge_cost(budget.NODE_COST_UNITS)
    match node:
        case nodes.TemplateData():
            return node.data
        case nodes.Const():
            return node.value
        case nodes.Name():
            return _get_variable(scope, node.name)
        case nodes.Output():
            return _evaluate_body(node.nodes, scope)
        case nodes.Concat():
            return to_text(_evaluate_body(node.nodes, scope))
        case nodes.List():
            return values.to_json_value([_evaluate_node(item, scope) for item in node.items])
        case nodes.If():
            true_branches = (
                child
                for child in (node, *node.elif_)
                if is_truthy(_evaluate_node(child.test, scope))
            )
            return _evaluate_body(next((child.body for child in true_branches), node.else_), scope)
        case nodes.CondExpr():
            selected = node.expr1 if is_truthy(_evaluate_node(node.test, scope)) else node.expr2
            return _evaluate_node(selected, scope) if selected else ""
        case nodes.Getattr():
            return _get_item(_evaluate_node(node.node, scope), node.attr)
        case nodes.Getitem():
            return _get_item(_evaluate_node(node.node, scope), _evaluate_node(node.arg, scope))
        case nodes.Not():
            return not is_truthy(_evaluate_node(node.node, scope))
        case nodes.Neg():
            return -to_number(_evaluate_node(node.node, scope))
        case nodes.And() | nodes.Or():
            left = _evaluate_node(node.left, scope)
            return (
                left
                if is_truthy(left) == isinstance(node, nodes.Or)
                else _evaluate_node(node.right, scope)
            )
        case nodes.BinExpr():
            return _apply_arithmetic(
                node.operator, _evaluate_node(node.left, scope), _evaluate_node(node.right, scope)
            )
        case nodes.Compare():
            operands = [
                _evaluate_node(operand, scope)
                for operand in (node.expr, *(op.expr for op in node.ops))
            ]
            return all(
                map(
                    _compare_values,
                    operands,
                    (op.op for op in node.ops),
                    operands[1:],
                    strict=False,
                )
            )
        case _:
            assert isinstance(node, nodes.Call | nodes.Filter)
            filter_input = [node.node] if isinstance(node, nodes.Filter) and node.node else []
            return _call_function(
                _get_function_name(node),
                [_evaluate_node(child, scope) for child in (*filter_input, *node.args)],
            )


def _get_variable(scope: Scope, name: str) -> Any:
    if name not in scope:
        raise UnknownNameError(name, scope)
    return scope[name]


def _get_item(container: Any, key: Any) -> Any:
    if isinstance(container, dict):
        if to_text(key) not in container:
            raise ScenarioError(
                f"the key does not exist; the keys are {', '.join(container)[:200]}"
            )
        return container[to_text(key)]
    if not isinstance(container, list | str) or values.to_number_or_none(key) is None:
        raise ScenarioError("this value has no such field or index")
    if not -len(container) <= values.to_integer(key) < len(container):
        raise ScenarioError("the index is out of range")
    return container[values.to_integer(key)]


def _apply_arithmetic(symbol: str, left: Any, right: Any) -> Any:
    try:
        return arithmetic.apply_operator(symbol, to_number(left), to_number(right))
    except RequestError as error:
        raise ScenarioError(str(error)) from None


def _compare_values(left: Any, operator_name: str, right: Any) -> bool:
    if operator_name in _ORDERING_OPERATORS:
        return bool(_ORDERING_OPERATORS[operator_name](to_number(left), to_number(right)))
    if operator_name in ("eq", "ne"):
        return (to_comparable(left) == to_comparable(right)) == (operator_name == "eq")
    if isinstance(right, str):
        return (fold_text(to_text(left)) in fold_text(to_text(right))) == (operator_name == "in")
    return (to_comparable(left) in map(to_comparable, values.to_list(right))) == (
        operator_name == "in"
    )


def _call_function(name: str, arguments: list[Any]) -> Any:
    try:
        return FUNCTIONS[name](*arguments)
    except TypeError, ValueError:
        raise ScenarioError(f"'{name}' does not accept these arguments") from None
