"""sentence-transformers on RoBERTa's first token: MODEL TEXTS VECTORS BATCH_SIZE DTYPE."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

folder, texts_file, vectors_file, batch_size, dtype = sys.argv[1:]
texts = json.loads(Path(texts_file).read_text())
transformer = Transformer(folder, max_seq_length=512)
model = SentenceTransformer(modules=[transformer, Pooling(768, "cls")], device="cpu")
model = model.to(getattr(torch, dtype))
model.encode(texts[:4])
began = time.perf_counter()
vectors = model.encode(texts, batch_size=int(batch_size), convert_to_tensor=True)
seconds = time.perf_counter() - began
np.save(vectors_file, vectors.float().numpy())
print(seconds)
