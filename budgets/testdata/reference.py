"""Prints seeded calls to every model of the named vendors, each with the cost that genai-prices computes."""

import datetime
import json
import random
import sys
from collections.abc import Iterator

from genai_prices import Usage, calc_price
from genai_prices.data import providers
from genai_prices.types import ModelInfo

# An old day, hours in and out of DeepSeek's peaks, and a day after the prices that are announced.
TIMES = ["2026-08-01T12:00Z", "2026-12-20T02:30Z", "2026-12-20T12:00Z", "2026-12-20T20:00Z", "2027-04-01T07:00Z"]


def names(clause: object) -> Iterator[str]:
    """Yields names that a model's clause matches."""
    for field in ("equals", "starts_with", "ends_with", "contains"):
        if hasattr(clause, field):
            yield getattr(clause, field)
    for alternative in getattr(clause, "or_", []):
        yield from names(alternative)


def usages(rng: random.Random) -> Iterator[dict[str, int]]:
    for low, high in ((1, 2_000), (100_001, 200_000), (280_000, 900_000)):
        tokens = rng.randint(low, high)
        plain = {"input_tokens": tokens, "output_tokens": rng.randint(1, 4_000)}
        read = rng.randint(0, tokens)
        written = rng.randint(0, tokens - read)
        yield plain
        yield plain | {"cache_read_tokens": read, "cache_write_tokens": written}
    yield plain | {"cache_write_tokens": written, "cache_write_1h_tokens": written // 2, "web_searches": 2}


def tiers(model: ModelInfo) -> list[dict[str, str]]:
    contexts = [variant.when for variant in model.price_variants or []]
    return [{}] + [when for when in contexts if "service_tier" in when or "speed" in when]


def main() -> None:
    rng = random.Random(1)
    for vendor in sys.argv[1:]:
        provider = next(p for p in providers if p.id == vendor)
        resold = [m for p in providers if p.id in (provider.fallback_model_providers or []) for m in p.models]
        for place, model in enumerate(provider.models + resold):
            known_as = [name for name in [model.id, *names(model.match)] if model.is_match(name)]
            for usage in usages(rng):
                name, time = rng.choice(known_as), datetime.datetime.fromisoformat(rng.choice(TIMES))
                tier = rng.choice(tiers(model)) if place < len(provider.models) else {}
                cost = calc_price(
                    Usage(**usage), name, provider_id=vendor, genai_request_timestamp=time, price_context=tier
                )
                rates = [key for key, rate in vars(cost.model_price).items() if rate is not None]
                if not rates or "input_mtok" in rates or "output_mtok" in rates:  # not billed by the hour or the page
                    call = {"vendor": vendor, "model": name, "time": time.isoformat(), "tier": "".join(tier.values())}
                    print(json.dumps(call | {"usage": usage, "usd": float(cost.total_price)}))


main()
