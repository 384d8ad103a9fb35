#!/usr/bin/env python3
"""Embeds each line of a text file with MiniLM, on the workers of a Ray cluster.

    python embed_with_ray.py sentences.txt vectors

`vectors` becomes a folder of Parquet files, with the columns `text` and `embedding`. The model is
compiled once, here, and the workers are sent the result. Without --address, they are those of a
new cluster on this machine. With it, every node needs the same packages, a CPU that has the
instructions of this one, and the two paths.

Needs: pip install tokenizers 'ray[data]'
"""

import argparse
import os
import tempfile
from pathlib import Path
from typing import Any

import embed


class Worker:
    def __init__(self, embedder: embed.Embedder) -> None:
        self.embedder = embedder

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        return {"text": batch["text"], "embedding": self.embedder.embed(list(batch["text"]))}


def keep_cluster_local(home: Path) -> None:
    """Stops a new cluster from reaching beyond this machine. Call it before importing Ray."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Despite its name, this makes Ray take the loopback address on Linux too.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    # Even with no statistics, Ray asks the clouds' metadata services where it runs, unless this
    # file in the home folder tells it. Python's own folder there must stay where it is.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.setdefault("PYTHONUSERBASE", os.path.expanduser("~/.local"))
    os.environ["HOME"] = str(home)


def embed_file(embedder: embed.Embedder, args: argparse.Namespace) -> None:
    import ray

    ray.cloudpickle.register_pickle_by_value(embed)  # The nodes need not have these scripts.
    if args.address:
        ray.init(args.address)
    else:
        # One more core reads and writes the files.
        cores = args.workers * args.threads + 1
        ray.init("local", num_cpus=cores, include_dashboard=False)
    try:
        lines = ray.data.read_text(os.path.abspath(args.text))
        vectors = lines.repartition(target_num_rows_per_block=args.batch_size).map_batches(
            Worker,
            fn_constructor_args=[embedder],
            batch_size=args.batch_size,
            compute=ray.data.ActorPoolStrategy(size=args.workers),
            num_cpus=args.threads,
        )
        vectors.write_parquet(os.path.abspath(args.output), mode=ray.data.SaveMode.ERROR)
    finally:
        ray.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("text", help="a file with a sentence on each line")
    parser.add_argument("output", help="the folder to create")
    embed.add_model_arguments(parser)
    parser.add_argument("--address", help="of a cluster that is running")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="of each worker")
    parser.add_argument("--batch-size", type=int, default=32)
    args = parser.parse_args()

    # A session pickles with its kernels and weights.
    embedder = embed.Embedder(args.model, args.tokenizer, "cpu", args.threads)
    with tempfile.TemporaryDirectory() as home:
        if not args.address:
            keep_cluster_local(Path(home))
        embed_file(embedder, args)


if __name__ == "__main__":
    main()
