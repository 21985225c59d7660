"""Turns genai-prices' models into the rows of prices.tsv."""

import datetime
import itertools
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from genai_prices import types

# ART's name for a rate, and genai-prices'.
RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "reasoning": "output_reasoning_mtok",
}
NOT_SPEECH = "^(?!.*-[tT][tT][sS](?:$|-))"


def literal(text: str) -> str:
    if re.search(r"[\s*&!#]", text):
        raise ValueError(f"a pattern cannot hold the name {text!r}")
    return text.lower()


def regex_as_patterns(regex: str) -> list[str]:
    if regex == NOT_SPEECH:
        return ["!*-tts&!*-tts-*"]
    if "[-@]" in regex:
        return [pattern for sign in "-@" for pattern in regex_as_patterns(regex.replace("[-@]", sign, 1))]
    if not re.fullmatch(r"\^([a-z0-9/@-]|\\\.|\\d(\{\d\})?)+\$?", regex):
        raise ValueError(f"genai-prices has a new kind of regular expression: {regex}")
    glob = re.sub(r"\\d(?:\{(\d)\})?", lambda digits: "#" * int(digits[1] or 1), regex[1:]).replace("\\", "")
    return [glob.removesuffix("$") if glob.endswith("$") else f"{glob}*"]


def patterns(clause: types.MatchLogic) -> list[str]:
    match clause:
        case types.ClauseOr():
            return [pattern for inner in clause.or_ for pattern in patterns(inner)]
        case types.ClauseAnd():
            return ["&".join(choice) for choice in itertools.product(*map(patterns, clause.and_))]
        case types.ClauseEquals():
            return [literal(clause.equals)]
        case types.ClauseStartsWith():
            return [f"{literal(clause.starts_with)}*"]
        case types.ClauseEndsWith():
            return [f"*{literal(clause.ends_with)}"]
        case types.ClauseContains():
            return [f"*{literal(clause.contains)}*"]
        case types.ClauseRegex():
            return regex_as_patterns(clause.regex)
    raise TypeError(f"genai-prices has a new kind of clause: {clause!r}")


def rate_above(rate: Decimal | types.TieredPrices, tokens: int) -> float:
    if isinstance(rate, Decimal):
        return float(rate)
    return float([rate.base, *(tier.price for tier in rate.tiers if tier.start <= tokens)][-1])


def price(stated: types.ModelPrice) -> dict[str, Any]:
    rates = {ours: rate for ours, theirs in RATES.items() if (rate := getattr(stated, theirs)) is not None}

    def above(tokens: int) -> dict[str, Any]:
        return {"input": 0, "output": 0} | {name: rate_above(rate, tokens) for name, rate in rates.items()}

    starts = {tier.start for rate in rates.values() if isinstance(rate, types.TieredPrices) for tier in rate.tiers}
    tiers = [{"above": start, "price": above(start)} for start in sorted(starts)]
    return above(-1) | ({"tiers": tiers} if tiers else {})


def seconds_since_midnight(time: datetime.time) -> int:
    if time.utcoffset():
        raise ValueError(f"genai-prices has a time that is not in UTC: {time}")
    return time.hour * 3600 + time.minute * 60 + time.second


def period(conditional: types.ConditionalPrice) -> dict[str, Any]:
    when: dict[str, Any] = {}
    match conditional.constraint:
        case types.StartDateConstraint(start_date=day):
            when["since"] = (day - datetime.date(1970, 1, 1)).days * 86_400
        case types.TimeOfDateConstraint(start_time=start, end_time=end) if start < end:
            when["daily"] = [seconds_since_midnight(start), seconds_since_midnight(end)]
        case None:
            pass
        case other:
            raise TypeError(f"genai-prices has a new kind of condition: {other!r}")
    return when | {"price": price(conditional.prices)}


def price_rows(provider: types.Provider) -> Iterator[str]:
    for model in provider.models:
        first, *later = model.prices if isinstance(model.prices, list) else [types.ConditionalPrice(prices=model.prices)]
        # An empty price stands both for a free model and for one whose price nobody has entered.
        is_known = model.id.endswith(":free") or all(it.prices.input_mtok is not None for it in [first, *later])
        cells = [price(first.prices), *map(period, later)] if is_known else [None]
        written = [json.dumps(cell, separators=(",", ":")) for cell in cells]
        yield "\t".join([provider.id, " ".join(dict.fromkeys(patterns(model.match))), *written])
