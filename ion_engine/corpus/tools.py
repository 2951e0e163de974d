"""The schemas of the tools that a conversation offers, and the nulls that Arrow pads them and calls with."""

from typing import Any

from ion_engine.corpus.values import listed, unquoted, without_nulls


def tools_of(value: Any) -> list[Any]:
    """The tools' schemas, without the nulls that Arrow adds where one tool has keys that another lacks.

    In a schema only `default` and `const` can mean null, and they are padding too if other nulls are there.
    """
    tools = [_with_parameters(unquoted(tool)) for tool in listed(unquoted(value))]
    return without_nulls(tools) if without_nulls(tools, keep=("default", "const")) != tools else tools


def _with_parameters(tool: Any) -> Any:
    """axolotl advises storing `parameters` as JSON in a string, so that Arrow cannot pad them."""
    if not isinstance(tool, dict):
        return tool
    return {
        key: _with_parameters(unquoted(value)) if key in ("function", "parameters") else value
        for key, value in tool.items()
    }


def drop_padded_arguments(messages: list[dict[str, Any]], tools: list[Any]) -> None:
    """Remove each null argument that the called tool lacks: it is padding from another tool's calls."""
    functions = [tool.get("function", tool) for tool in tools if isinstance(tool, dict)]
    schemas = {
        str(each.get("name")): each.get("parameters") or each.get("input_schema")
        for each in functions
        if isinstance(each, dict)
    }
    for call in (call["function"] for message in messages for call in message.get("tool_calls", ())):
        if call["name"] in schemas:
            call["arguments"] = _declared(call["arguments"], schemas[call["name"]] or {"properties": {}})


def _declared(value: Any, schema: Any) -> Any:
    if not isinstance(schema, dict):
        return value
    if isinstance(value, list):
        return [_declared(item, schema.get("items")) for item in value]
    if isinstance(value, dict) and isinstance(known := schema.get("properties"), dict):
        return {
            key: _declared(item, known.get(key))
            for key, item in value.items()
            if item is not None or key in known
        }
    return value
