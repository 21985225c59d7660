"""`choices.py MODEL EXCHANGES` prints how transformers scores the replies in a JSON list, with the unquantized model.

For each exchange it gives the prompt's length in tokens, and how far each token of the reply lies below the best one.
"""

import json
import sys
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def main(name: str) -> None:
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)

    def judge(exchange: dict[str, Any]) -> tuple[int, list[float]]:
        messages = [{"role": "user", "content": exchange["question"]}]
        text = tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        prompt, reply = (tokenizer.encode(part, add_special_tokens=False) for part in (text, exchange["reply"]))
        with torch.no_grad():
            scores = model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 :]
        return len(prompt), [float(row.max() - row[token]) for row, token in zip(scores, reply)]

    print(json.dumps([judge(exchange) for exchange in json.loads(sys.argv[2])]))


if __name__ == "__main__":
    main(sys.argv[1])
