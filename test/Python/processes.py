# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %python %s cold
# RUN: %python %s warm
# RUN: %python %s exit
# RUN: env LD_LIBRARY_PATH=%stand_in_hip6 %python %s hip
"""Threads, forks and signals, and what is loaded when."""

import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import qdq
from support import ADD, DIGITS, is_loaded, raises


def check(session, rows):
    x = np.full((rows, 2), rows, np.float32)
    outputs = session.run({"x": x, "total": np.zeros(2, np.float32)})
    assert (outputs["y"] == 2 * x).all() and (outputs["sum"] == rows * rows).all()


def in_child(function):
    if (child := os.fork()) == 0:
        signal.alarm(120)
        function()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def refuse_gpu():
    with raises(qdq.Error, "start method 'spawn'"):
        check(session, 1)


def repeat_in_daemon(function):
    has_started = threading.Event()

    def repeat():
        while True:
            function(lambda *_: has_started.set())

    threading.Thread(target=repeat, daemon=True).start()
    has_started.wait()


session = qdq.Session(ADD, threads=2, cache="cache")
if sys.argv[1] == "exit":
    # The interpreter ends while daemon threads run and compile.
    for _ in range(4):
        repeat_in_daemon(lambda started: started(check(session, 4096)))
    repeat_in_daemon(lambda started: qdq.compile(DIGITS, cache=False, progress=started))
    sys.exit()
if sys.argv[1] == "hip":
    assert session.device == "hip:0"
    in_child(refuse_gpu)
    check(session, 3)
    sys.exit()
if sys.argv[1] == "warm":
    for each in session, qdq.Session("bundle"), pickle.loads(Path("pickle").read_bytes()):
        check(each, 5)
    assert not is_loaded("libQDQCompiler") and not is_loaded("libLLVM")
    sys.exit()
assert is_loaded("libQDQCompiler")
session.bundle.save("bundle")
Path("pickle").write_bytes(pickle.dumps(session))


# A daemon closes the descriptors that it inherits. Its next model must not get another's kernels.
def daemonize():
    os.closerange(3, 1024)
    other = qdq.Session(ADD.replace(b"arith.addf %x", b"arith.subf %x"))
    assert other.run({"x": [[1, 2]], "total": [0, 0]})["y"].tolist() == [[0, 0]]
    check(session, 3)


in_child(daemonize)

with ThreadPoolExecutor(8) as pool:
    list(pool.map(lambda rows: check(session, rows), range(1000)))
    counter = qdq.Session(ADD, state="total=sum")
    list(pool.map(lambda _: counter.run({"x": [[1, 2]]}), range(1000)))
    assert counter.get_state()["total"].tolist() == [1000, 2000]


# Python never takes the GIL from this thread, so only a run can let the main one go on.
def keep_running():
    inputs = {"x": np.ones((4096, 2), np.float32), "total": np.zeros(2, np.float32)}
    for _ in range(10**6):
        if is_done:
            return
        session.run(inputs)


sys.setswitchinterval(1000)
is_done = False
thread = threading.Thread(target=keep_running)
thread.start()
# The forks come in the middle of its runs. A child may compile too.
for _ in range(5):
    in_child(lambda: check(session, 2000))
in_child(lambda: check(qdq.Session(ADD), 3))
assert thread.is_alive()
is_done = True
thread.join()

# A fork waits for a compile, whose locks the child would find taken. This one is held open until
# the fork has begun.
is_compiling, is_forking = threading.Event(), threading.Event()
os.register_at_fork(before=is_forking.set)


def hold(*_):
    is_compiling.set()
    is_forking.wait()


thread = threading.Thread(target=lambda: qdq.compile(ADD, cache="forked", progress=hold))
thread.start()
is_compiling.wait()
in_child(lambda: os._exit(not qdq.compile(ADD, cache="forked").is_from_cache))
thread.join()


def interrupt(stage, done, total):
    if stage != "reading the model":
        signal.raise_signal(signal.SIGINT)


signal.signal(signal.SIGINT, signal.default_int_handler)
with raises(KeyboardInterrupt):
    qdq.compile(DIGITS, "stopped", target="gfx942", cache="unused", progress=interrupt)
assert not Path("stopped").exists() and not Path("unused").exists()
