# RUN: %python %s
"""A state continues from run to run, and goes with a copy or a pickle."""

import copy
import pickle

import qdq
from support import ADD, raises


def add(session, value, **inputs):
    return session.run({"x": [[value, 0]], **inputs}, ["sum"])["sum"][0]


for device in "cpu", "reference":
    session = qdq.Session(ADD, device=device, state="total=sum")
    assert [port.is_state for port in session.inputs] == [False, True]
    assert list(session.run({"x": [[1, 0]]})) == ["y"]
    assert add(session, 2) == 3
    with raises(qdq.InputError):
        session.run({"x": [1, 2, 3]})
    saved = session.get_state()
    assert saved["total"].tolist() == [3, 0]

    for twin in copy.copy(session), pickle.loads(pickle.dumps(session)):
        assert add(twin, 10) == 13
    if device == "cpu":
        session.profile({"x": [[5, 0]]})
    assert add(session, 4) == 7
    assert add(session, 1, **saved) == 4
    session.reset()
    assert add(session, 1) == 1
