import json
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from app.upstream.events import splitter_for
from tests.seeded import seeded

scalars = st.none() | st.booleans() | st.integers() | st.text('a"\\{}[],\n é')
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('}"a'), inner, max_size=3)
)
cuts = st.lists(st.integers(0, 300), max_size=40)


def split(content_type, content, places):
    splitter, edges = splitter_for(content_type), [0, *sorted(places), None]
    frames = [frame for start, end in pairwise(edges) for frame in splitter.feed(content[start:end])]
    return [*frames, *splitter.finish()]


@seeded
@given(st.lists(values, max_size=5), cuts, st.sampled_from([None, 1]), st.booleans())
def test_json_values_come_out_wherever_the_chunks_end(sent, places, indent, has_mark):
    mark = "\ufeff" * has_mark
    lines = mark + "".join(json.dumps(value, ensure_ascii=False) + "\r\n" for value in sent)
    objects = mark + "".join(json.dumps({"a": value}, indent=indent) for value in sent)
    for content_type, content, expected in [
        ("application/x-ndjson", lines, sent),
        ("application/json", mark + json.dumps(sent, indent=indent), sent),
        ("application/json", objects, [{"a": value} for value in sent]),
    ]:
        assert [json.loads(frame.data) for frame in split(content_type, content.encode(), places)] == expected


@seeded
@given(
    st.lists(st.lists(st.text("a :é"), min_size=1, max_size=3), max_size=5), cuts, st.sampled_from(["\n", "\r", "\r\n"])
)
def test_server_sent_events_come_out_wherever_the_chunks_end(sent, places, end):
    content = "".join(
        f": note{end}event:put{end}" + "".join(f"data: {line}{end}" for line in lines) + end for lines in sent
    )
    frames = split("text/event-stream", f"{content}data: unfinished".encode(), places)
    assert [(frame.event, frame.data.decode()) for frame in frames] == [(b"put", "\n".join(lines)) for lines in sent]


@seeded
@given(st.sampled_from(["text/event-stream", "application/json", "text/plain"]), st.text('{}[]",\\\r\n1 data:'), cuts)
def test_any_bytes_split_the_same_whole_or_in_chunks(content_type, content, places):
    assert split(content_type, content.encode(), places) == split(content_type, content.encode(), [])
