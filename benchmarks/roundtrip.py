"""Whether openapi-core decodes our requests to the arguments they came from: `python -m benchmarks.roundtrip FOLDER`.

FOLDER holds documents and a `manifest.json` that lists them as `{"file", "format", "entry"?}`, where a file with an
entry is a folder. Nothing is sent anywhere. openapi-core reads OpenAPI 3 only, so other formats are skipped.
"""

import argparse
import io
import json
import sys
import zipfile
from collections import Counter
from pathlib import Path

from benchmarks.decoding.roundtrip import NO_CALL, SAME, UNEXPLAINED, Outcome, round_trips
from ingest.rows import Source


def read_source(path: Path, entry: str | None) -> Source:
    if entry is None:
        return Source(path.read_bytes())
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for file in sorted(path.rglob("*")):
            archive.write(file, file.relative_to(path))
    return Source(content.getvalue(), entry)


def summary(outcomes: list[Outcome]) -> str:
    calls = [outcome for outcome in outcomes if outcome.verdict != NO_CALL]
    passed = sum(outcome.verdict == SAME for outcome in calls)
    values, same = sum(outcome.values for outcome in calls), sum(outcome.same_values for outcome in calls)
    return (
        f"{passed} of {len(calls)} requests ({passed / (len(calls) or 1):.1%}), "
        f"{same} of {values} values ({same / (values or 1):.1%})"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--calls", type=int, default=3, help="requests for each operation")
    parser.add_argument("--only", default="", help="only the files whose name has this in it")
    options = parser.parse_args()

    everything: list[Outcome] = []
    for listed in json.loads((options.folder / "manifest.json").read_bytes()):
        if listed["format"].startswith("openapi-3") and options.only in listed["file"]:
            source = read_source(options.folder / listed["file"], listed.get("entry"))
            outcomes = list(round_trips(source, options.calls))
            print(f"{listed['file']}: {summary(outcomes)}", flush=True)
            for outcome in outcomes:
                if outcome.verdict in (UNEXPLAINED, NO_CALL):
                    print(f"    {outcome.verdict}: {outcome.endpoint} {outcome.detail}")
            everything += outcomes

    print(f"\nDecoded to the same values: {summary(everything)}")
    verdicts = Counter(outcome.verdict for outcome in everything if outcome.verdict != SAME)
    for verdict, count in verdicts.most_common():
        print(f"{count:6}  {verdict}")
    return int(UNEXPLAINED in verdicts)


if __name__ == "__main__":
    sys.exit(main())
