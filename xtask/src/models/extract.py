"""Writes art-models' data, into the folder that is its argument, from the installed genai-prices and litellm."""

import datetime
import json
import re
import sys
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from genai_prices import types
from genai_prices.data import providers
from prices import price_rows

# ART's name for a host, then genai-prices' and litellm's.
HOSTS = [
    ("anthropic", "anthropic", "anthropic"),
    ("bedrock", "aws", "bedrock_converse"),
    ("cerebras", "cerebras", "cerebras"),
    ("deepseek", "deepseek", "deepseek"),
    ("gemini", "google", "gemini"),
    ("groq", "groq", "groq"),
    ("mistral", "mistral", "mistral"),
    ("openai", "openai", "openai"),
    ("openrouter", "openrouter", "openrouter"),
    ("together", "together", "together_ai"),
    ("xai", "x-ai", "xai"),
]
PRICED = {name for _, name, _ in HOSTS} | {"aws", "azure", "moonshotai"}
NOT_FOR_CHAT = re.compile("embed|tts|transcribe|realtime|whisper|moderation|orpheus|^together-ai-")
# Other servers speak these hosts' wires, with open models whose window is then the server's choice.
OWN_MODELS = {"anthropic": "claude", "gemini": "gemini", "openai": r"gpt-\d|o\d|chatgpt|codex"}
# Bedrock's models are looked up without their geography.
OWN_MODELS["bedrock"] = r"(?!(apac|au|ca|eu|global|in|jp|us|us-gov|regional)\.)[a-z0-9]+\.[^/]+$"
# From GPT-5 on, this much of a window is kept for the reply, whatever the token cap.
GPT_REPLY_TOKENS = 128_000


class Limits(NamedTuple):
    input: int
    output: int | None


def litellm_limits(host: str) -> dict[str, Limits]:
    file = distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")
    return {
        key.removeprefix(f"{host}/").lower(): Limits(int(row["max_input_tokens"]), row.get("max_output_tokens"))
        for key, row in json.loads(file.read_text(encoding="utf-8")).items()
        if row.get("litellm_provider") == host and row.get("mode") in ("chat", "responses") and row.get("max_input_tokens")
    }


def spelled_out(clause: types.MatchLogic) -> Iterator[str]:
    if isinstance(clause, types.ClauseOr):
        for inner in clause.or_:
            yield from spelled_out(inner)
    elif isinstance(clause, types.ClauseEquals):
        yield clause.equals.lower()
    elif isinstance(clause, types.ClauseStartsWith):
        yield clause.starts_with.lower().rstrip("-@")


def limit_rows(host: str, provider: types.Provider, stated: dict[str, Limits]) -> Iterator[str]:
    """litellm states a model's input and output limits, so it comes first. genai-prices gives the whole window."""
    names = {name for model in provider.models for name in (model.id.lower(), *spelled_out(model.match))}
    for name in names | stated.keys():
        if NOT_FOR_CHAT.search(name) or not re.match(OWN_MODELS.get(host, ""), name):
            continue
        model = provider.find_model(name)
        window = model.context_window if model else None
        limits = stated.get(name) or (Limits(window, None) if window else None)
        if limits is None:
            continue
        most_input = limits.input
        if re.match(r"(openai/)?gpt-[5-9]", name) and window and window >= 400_000:
            most_input = min(most_input, max(window, most_input) - GPT_REPLY_TOKENS)
        yield f"{host}\t{name}\t{most_input}\t{limits.output or ''}"


def notice() -> str:
    lines = [
        f"Written by `cargo xtask models` on {datetime.date.today()}, from the two packages below. Do not edit.",
        "",
        "limits.tsv, sorted: host, model, most input tokens, most output tokens.",
        "prices.tsv, where a host's first match counts: genai-prices' name for the host, patterns of model names,",
        "the price or null, then any that replace it from a day on or at some hours. Rates are US dollars for a million tokens.",
    ]
    for name in ("genai-prices", "litellm"):
        package = distribution(name)
        lines += ["", f"== {name} {package.version} ==", "", (package.read_text("licenses/LICENSE") or "").strip()]
        if "Permission is hereby granted" not in lines[-1]:
            sys.exit(f"{name} no longer comes with the MIT licence")
    return "\n".join(lines)


def main(folder: Path) -> None:
    by_id = {provider.id: provider for provider in providers}
    limits = [row for host, priced, listed in HOSTS for row in limit_rows(host, by_id[priced], litellm_limits(listed))]
    prices = [row for name in sorted(PRICED) for row in price_rows(by_id[name])]
    for name, lines in {"NOTICE": [notice()], "limits.tsv": sorted(limits), "prices.tsv": prices}.items():
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
    print(f"{len(limits)} models with limits, {len(prices)} with prices")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
