"""Runs under semble's own Python: answers queries in its keyword mode, or makes a stand-in model.

Its real model cannot always be downloaded. The stand-in has the same kind and random weights, so it
costs the same time, and the keyword mode (`alpha=0`) gives it no say in the ranking.
"""

import json
import sys


def make_stand_in(folder):
    import numpy as np
    from huggingface_hub import hf_hub_download
    from model2vec import StaticModel
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    vectors = np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 256))
    StaticModel(vectors.astype(np.float32), tokenizer, normalize=True).save_pretrained(folder)


def answer(root, queries, count):
    from semble import SembleIndex
    from semble.cache import save_index_to_cache

    index = SembleIndex.from_path(root)
    save_index_to_cache(index, root)
    found = (index.search(query, top_k=count, alpha=0.0) for query in queries)
    return [[result.chunk.file_path for result in results] for results in found]


if __name__ == "__main__":
    if sys.argv[1] == "stand-in":
        make_stand_in(sys.argv[2])
    else:
        print(json.dumps(answer(sys.argv[2], json.load(sys.stdin), int(sys.argv[3]))))
