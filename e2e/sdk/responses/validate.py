"""Checks each line of its input, a response or an event, and answers with a line: a JSON string.

All must pass the strict validation of OpenAI's SDK, which gives "sdk". Those that use nothing beyond the
Open Responses specification must pass its types too, which gives "both". Any other answer is the fault.
"""

import json
import sys
from typing import Any, get_args

import openresponses_types.types as spec
from openai._models import validate_type
from openai.types.responses import Response, ResponseStreamEvent

SPEC_ITEMS = {"message", "reasoning", "function_call", "compaction"}
SPEC_EVENTS = {
    next(iter(get_args(field.annotation) or field.annotation)).value: model
    for name, model in vars(spec).items()
    if name.endswith("StreamingEvent") and (field := model.model_fields["type"])
}


def is_plain(value: dict[str, Any]) -> bool:
    response = value if value.get("object") == "response" else value.get("response", {})
    items = response.get("output", []) + ([value["item"]] if "item" in value else [])
    parts = [part for item in items for part in item.get("content") or []] + [value.get("part", {})]
    return (
        all(item.get("type") in SPEC_ITEMS for item in items)
        and all(tool["type"] == "function" for tool in response.get("tools", []))
        and not any(part.get("annotations") for part in parts)
        and response.get("text", {}).get("format", {}).get("type") != "json_schema"  # whose schema must be null there
        and "annotation" not in value
    )


def check(value: dict[str, Any]) -> str:
    whole = value.get("object") == "response"
    model = spec.ResponseResource if whole else SPEC_EVENTS.get(value["type"])
    validate_type(type_=Response if whole else ResponseStreamEvent, value=value)
    if not model or not is_plain(value):
        return "sdk"
    model.model_validate(value)
    return "both"


for line in sys.stdin:
    try:
        verdict = check(json.loads(line))
    except (ValueError, LookupError, AttributeError) as error:
        verdict = str(error)[:3000]
    print(json.dumps(verdict), flush=True)
