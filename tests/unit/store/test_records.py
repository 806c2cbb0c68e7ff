"""However records are packed into rows, a page is what a plain list would give."""

from hypothesis import given, settings
from hypothesis import strategies as st

from acpmuxd.store.database import Database

SHAPES = [
    ("in", "chunk", "t1"),
    ("in", "chunk", "t2"),
    ("in", "call", "t1"),
    ("mux", "queued", None),
]
runs = st.lists(
    st.tuples(st.sampled_from(SHAPES), st.sampled_from([1, 2, 255, 257, 600])), max_size=5
)
seqs = st.integers(0, 1000)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(runs, seqs, seqs, seqs, st.sampled_from([None, [], ["chunk"]]), st.booleans())
def test_any_page_of_any_log(tmp_path_factory, runs, after, through, limit, kinds, from_end):
    shapes = [shape for shape, length in runs for _ in range(length)]
    log = [(seq, 5, *shape, b'{"n":%d}' % seq) for seq, shape in enumerate(shapes, 1)]
    database = Database(str(tmp_path_factory.mktemp("log")))
    database.begin()
    for chat_key in (1, 2, 3):
        database.records.append(chat_key, log)
    page = database.records.page(2, after, through, limit, kinds, from_end)
    database.close()

    wanted = [r for r in log if after < r[0] <= through and (kinds is None or r[3] in kinds)]
    expected = wanted[max(0, len(wanted) - limit) :] if from_end else wanted[:limit]
    assert page == (expected, len(wanted) > limit)
