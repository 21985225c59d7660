"""Prints synthetic usages with their cost by genai-prices, as JSON. The arguments are a seed and how many to price.

Names come from the package's own rules, not from ART's data. Those that it does not know are printed too, without a
cost. Left out are models that it does not price by the token, for which it gives zero and ART gives no price.
"""

import json
import random
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from genai_prices import Usage, calc_price, types
from genai_prices.data import providers

SELLERS = ["anthropic", "openai", "google", "aws", "azure"] * 3
SELLERS += ["cerebras", "deepseek", "groq", "mistral", "openrouter", "together", "x-ai"]
FIRST_SECOND, LAST_SECOND = 1_748_736_000, 1_803_859_200  # June 2025 to February 2027
BY_ID = {provider.id: provider for provider in providers}


def names(clause: types.MatchLogic) -> Iterator[str]:
    if isinstance(clause, types.ClauseOr | types.ClauseAnd):
        for inner in clause.or_ if isinstance(clause, types.ClauseOr) else clause.and_[:1]:
            yield from names(inner)
    elif isinstance(clause, types.ClauseRegex):
        dated = clause.regex.replace(r"\d{8}", "20261104").replace(r"\d{4}-\d{2}-\d{2}", "2026-11-04")
        yield re.sub(r"[$^\\]", "", dated.replace(r"\d", "001").replace("[-@]", "@"))
    else:
        yield from vars(clause).values()


def draw_name(rng: random.Random, seller: str) -> str:
    listing = BY_ID[rng.choice([seller, seller, *(BY_ID[seller].fallback_model_providers or [])])]
    tiered = [model for model in listing.models if "tiers=" in repr(model.prices)]
    model = rng.choice(tiered if tiered and rng.random() < 0.3 else listing.models)
    name = rng.choice([model.id, *names(model.match)])
    spellings = [name.upper(), f"{name}-20260115", f"{name}-2026-01-15", f"{name}-latest", f"{name}-tts"]
    spellings.append(re.sub(r"-(20\d\d)-(\d\d)-(\d\d)", r"-\1\2\3", name))
    if seller == "aws":
        spellings += [f"us.{name}", f"global.{name}", f"arn:aws:bedrock:us-east-1:123456789012:inference-profile/{name}"]
    if seller == "google":
        spellings += [f"{name}@20260115", f"publishers/google/models/{name}"]
    return rng.choice(spellings) if rng.random() < 0.4 else name


def draw_usage(rng: random.Random) -> dict[str, int]:
    at_a_tier = rng.choice([128_000, 200_000, 272_000]) + rng.choice([0, 1])
    tokens_in = rng.choice([rng.randint(1, 5000), rng.randint(5000, 128_000), rng.randint(200_000, 900_000), at_a_tier])
    tokens_out = rng.randint(0, 30_000)

    def part_of(whole: int) -> int:
        return rng.choice([0, rng.randint(0, whole), rng.randint(0, whole)])

    read = part_of(tokens_in)
    written = part_of(tokens_in - read)
    return {
        "input_tokens": tokens_in,
        "output_tokens": tokens_out,
        "cached_tokens": read,
        "cache_write_tokens": written,
        "cache_write_1h_tokens": part_of(written),
        "reasoning_tokens": part_of(tokens_out),
    }


def draw_case(rng: random.Random) -> dict[str, Any] | None:
    seller = rng.choice(SELLERS)
    name, usage, second = draw_name(rng, seller), draw_usage(rng), rng.randint(FIRST_SECOND, LAST_SECOND)
    case = {"seller": seller, "model": name, "second": second, "usage": usage, "usd": None}
    renamed = {"cached_tokens": "cache_read_tokens", "reasoning_tokens": "output_reasoning_tokens"}
    theirs = Usage(**{renamed.get(key, key): count for key, count in usage.items()})
    try:
        price = calc_price(theirs, name, provider_id=seller, genai_request_timestamp=datetime.fromtimestamp(second, UTC))
    except LookupError:
        return case
    if price.model_price.input_mtok is None and not price.model.id.endswith(":free"):
        return None
    return case | {"usd": float(price.total_price)}


def main(seed: int, wanted: int) -> None:
    rng = random.Random(seed)
    cases: list[dict[str, Any]] = []
    while wanted > 0:
        if case := draw_case(rng):
            cases.append(case)
            wanted -= case["usd"] is not None
    json.dump(cases, sys.stdout)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
