"""Prints the installed genai-prices' version, and then its data in the form of its feed."""

import dataclasses
import datetime
import decimal
import importlib.metadata
import json

from genai_prices.data import providers


def plain(value: object) -> object:
    if isinstance(value, decimal.Decimal):
        return float(value)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    names = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else vars(value)
    fields = {name.removesuffix("_"): getattr(value, name) for name in names if name != "extractors"}
    return {name: field for name, field in fields.items() if field is not None}


print(importlib.metadata.version("genai-prices"))
print(json.dumps(providers, default=plain))
