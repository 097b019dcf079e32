"""The Python peers. Each runs as a process of its own: peers.py NAME DIRECTORY."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

THREADS = 2
# A document is its own nearest neighbour, which takes one rank.
TOP = 51
SUPPORT_FLOOR = 3


def load(directory: Path) -> csr_matrix:
    documents = np.fromfile(directory / "documents.u32", np.int32)
    ends = np.insert(np.fromfile(directory / "sizes.u32", np.int32).cumsum(dtype=np.int32), 0, 0)
    return csr_matrix((np.ones(len(documents), np.float32), documents, ends))


def compute_top_counts(baskets: csr_matrix) -> csr_matrix:
    """It is given our support floor, which saves it time and memory."""
    from sparse_dot_topn import sp_matmul_topn

    return sp_matmul_topn(baskets.T.tocsr(), baskets, TOP, SUPPORT_FLOOR - 0.5, sort=True, n_threads=THREADS)


def compute_cosine(baskets: csr_matrix) -> None:
    from implicit.nearest_neighbours import CosineRecommender

    CosineRecommender(K=TOP, num_threads=THREADS).fit(baskets, show_progress=False)


def convert_sessions_to_lists(directory: Path) -> None:
    import polars as pl

    views = pl.read_csv(directory / "sessions.csv", infer_schema=False)
    ids = views["document_id"].unique()
    numbered = views.select(pl.col("session_id").rle_id(), pl.col("document_id").cast(pl.Enum(ids)).to_physical())
    del views
    indexes = (numbered["session_id"].to_numpy(), numbered["document_id"].to_numpy())
    write_lists(ids, compute_top_counts(csr_matrix((np.ones(len(numbered), np.float32), indexes))))


def write_lists(ids: Any, best: csr_matrix) -> None:
    import polars as pl

    top = best.tocoo()
    pairs = pl.DataFrame({"own": top.row, "other": top.col}).filter(pl.col("own") != pl.col("other"))
    rank = pairs.select(pl.int_range(1, pl.len() + 1).over("own")).to_series()
    lists = {"document_id": ids.gather(pairs["own"]), "rank": rank, "recommended_id": ids.gather(pairs["other"])}
    pl.DataFrame(lists).write_csv(sys.stdout.buffer)


def similar_titles(directory: Path) -> None:
    import polars as pl
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sparse_dot_topn import sp_matmul_topn

    records = pl.read_csv(directory / "titles.csv", infer_schema=False)
    texts = records.select(
        pl.concat_str("title", "author", "subjects", "summary", separator=" ", ignore_nulls=True)
    ).to_series()
    vectors = TfidfVectorizer(max_df=1000, dtype=np.float32).fit_transform(texts)
    write_lists(records["document_id"], sp_matmul_topn(vectors, vectors.T.tocsr(), 21, sort=True, n_threads=THREADS))


def read_marc(file: Path) -> None:
    """It only parses, and neither maps nor stores."""
    import pymarc

    if file.suffix == ".xml":
        pymarc.map_xml(lambda record: None, str(file))
    else:
        with file.open("rb") as records:
            for _ in pymarc.MARCReader(records):
                pass


def main(name: str, directory: Path) -> None:
    whole_jobs = {"polars": convert_sessions_to_lists, "scikit-learn": similar_titles, "pymarc": read_marc}
    if name in whole_jobs:
        return whole_jobs[name](directory)
    __import__(name)
    baskets = load(directory)
    started = time.perf_counter()
    {"sparse_dot_topn": compute_top_counts, "implicit": compute_cosine}[name](baskets)
    return print(json.dumps({"seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
