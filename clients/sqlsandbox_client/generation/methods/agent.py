"""Tool calls in a sandbox or, with a bundle, over that bundle alone."""

import inspect
import json
from collections.abc import Callable, Sequence

from sqlsandbox_client.errors import RequestRefused, UsageError
from sqlsandbox_client.extraction import extract_sql
from sqlsandbox_client.generation.workbench import ANSWER_FORM, Workbench
from sqlsandbox_client.shapes import Json
from sqlsandbox_client.text import clipped
from sqlsandbox_client.tools.bundles import BundleTools
from sqlsandbox_client.tools.databases import DatabaseTools

Tool = Callable[..., str]

_LONGEST_OUTPUT = 6000
_SANDBOX_LIFE_S = 3600


def answer(bench: Workbench) -> str:
    question = bench.question
    if bundle := bench.options.bundle:
        own = bundle / question.db_id
        return _converse(bench, BundleTools(own if own.is_dir() else bundle).all(), {})
    tools = DatabaseTools(bench.client)
    with bench.client.sandbox(**question.place, ttl_s=_SANDBOX_LIFE_S) as sandbox:
        fixed = {"dialect": question.dialect, "db_id": question.db_id, "sandbox_id": sandbox.id}
        return _converse(bench, [tools.read_schema, tools.run_sql, tools.explain], fixed)


def _converse(bench: Workbench, tools: Sequence[Tool], fixed: Json) -> str:
    advice = "Use the tools to learn what you need. Your answer will run on a fresh database."
    messages: list[Json] = [
        {"role": "user", "content": f"{bench.task()}\n\n{advice} {ANSWER_FORM}"}
    ]
    offered = [_described(tool, fixed) for tool in tools]
    for turn in range(1, bench.options.max_turns + 1):
        reply = bench.converse(f"turn {turn}", messages, tools=offered)
        if not reply.tool_calls:
            return extract_sql(reply.text)
        messages.append(
            {"role": "assistant", "content": reply.text, "tool_calls": reply.tool_calls}
        )
        for call in reply.tool_calls:
            output = clipped(_use(call.get("function", {}), tools, fixed), _LONGEST_OUTPUT)
            messages.append({"role": "tool", "tool_call_id": call.get("id"), "content": output})
    messages.append({"role": "user", "content": f"There are no more turns. {ANSWER_FORM}"})
    return extract_sql(
        bench.converse("last turn", messages, tools=offered, tool_choice="none").text
    )


def _described(tool: Tool, fixed: Json) -> Json:
    own = [each for each in inspect.signature(tool).parameters.values() if each.name not in fixed]
    parameters = {
        "type": "object",
        "properties": {
            p.name: {"type": "integer" if p.annotation is int else "string"} for p in own
        },
        "required": [each.name for each in own if each.default is each.empty],
    }
    about = {"name": tool.__name__, "description": tool.__doc__, "parameters": parameters}
    return {"type": "function", "function": about}


def _use(call: Json, tools: Sequence[Tool], fixed: Json) -> str:
    """A model's mistake is told to the model."""
    tool = next((each for each in tools if each.__name__ == call.get("name")), None)
    if tool is None:
        return f"Error: the tools are {', '.join(each.__name__ for each in tools)}."
    own = {
        name: value for name, value in fixed.items() if name in inspect.signature(tool).parameters
    }
    try:
        return tool(**{**json.loads(call.get("arguments") or "{}"), **own})
    except (ValueError, TypeError, AttributeError, UsageError, RequestRefused) as error:
        return f"Error: {error}"
