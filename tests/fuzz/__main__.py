"""Coverage-guided fuzzing of the taps: python -m tests.fuzz [LIBFUZZER OPTION...]

It needs atheris, and runs for ten minutes unless given -max_total_time=SECONDS. The corpus and any
failing input are kept in .cache/fuzz.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["auditor.http", "auditor.tap", "auditor.relay"]):
    from tests.fuzz.target import check, seeds

FOLDER = Path(__file__).parents[2] / ".cache" / "fuzz"

corpus = FOLDER / "corpus"
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
defaults = ["-max_total_time=600", "-max_len=2048", "-timeout=20", f"-artifact_prefix={FOLDER}/"]
atheris.Setup([sys.argv[0], *defaults, *sys.argv[1:], str(corpus)], check)
atheris.Fuzz()
