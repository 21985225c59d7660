"""Embeds the JSON list of texts in FOLDER/texts.json with sentence-transformers, and writes FOLDER/vectors.json.

With `variant`, the model first gets first-token pooling, prompts and a shorter limit, and is saved as FOLDER/model.
"""

import json
import sys
from pathlib import Path

from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling


def variant(model: SentenceTransformer, folder: Path) -> SentenceTransformer:
    pooling = Pooling(model.get_embedding_dimension(), pooling_mode="cls")
    prompts = {"query": "query: ", "document": "passage: "}
    changed = SentenceTransformer(modules=[model[0], pooling], prompts=prompts, device="cpu")
    changed.max_seq_length = 48
    changed.save(str(folder), create_model_card=False)
    return SentenceTransformer(str(folder), device="cpu")


def main(folder: Path, name: str, flags: list[str]) -> None:
    model = SentenceTransformer(name, device="cpu")
    if "variant" in flags:
        model = variant(model, folder / "model")
    texts: list[str] = json.loads((folder / "texts.json").read_text(encoding="utf-8"))
    vectors = [encode(texts, batch_size=4).tolist() for encode in (model.encode_document, model.encode_query)]
    (folder / "vectors.json").write_text(json.dumps(vectors), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
