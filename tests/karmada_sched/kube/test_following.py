"""Watches that share threads, against a small HTTPS server that sends what each test says."""

import contextlib
import http.server
import queue
import select
import socket
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from karmada_sched.kube import arrivals, workers
from karmada_sched.kube.api import Api
from karmada_sched.kube.kubeconfig import Access
from karmada_sched.kube.listing import Collection
from karmada_sched.kube.resources import PODS
from karmada_sched.kube.watch import Watch, Watches
from tests.karmada_sched.kube import test_access
from tests.karmada_sched.kube.test_garbled import added, listing, stored
from tests.support.processes import eventually

config, server = test_access.config, test_access.server
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
END, HANG_UP = b"0\r\n\r\n", None


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


class Handler(http.server.BaseHTTPRequestHandler):
    """Lists are empty. Each watch adds a queue to `watches`, and sends what is put on that."""

    protocol_version, listed = "HTTP/1.1", listing()

    def do_GET(self):
        self.server.peers.append(self.client_address)
        if "watch=true" not in self.path:
            self.wfile.write(CHUNKED + chunk(self.listed) + END)
            return
        self.server.watches.append(script := queue.SimpleQueue())
        with contextlib.suppress(OSError):
            while (data := script.get()) is not HANG_UP:
                self.wfile.write(data)
                if data.endswith(END):
                    return
        self.close_connection = True


@pytest.fixture
def follow(server, config):
    """Starts watches, and gives each with the list of the keys that it reports."""
    server.RequestHandlerClass, server.watches = Handler, []
    server.socket.listen(256)
    with contextlib.ExitStack() as stack:

        def start(cluster=None, on_change=lambda *_: None, **options):
            seen, api = [], Api(Access(config({}, **(cluster or {}))))

            def note(key, manifest):
                on_change(key, manifest)
                seen.append(key)

            watch = Watch(Collection(api, PODS), note, **{"shares_threads": True} | options)
            stack.enter_context(Watches(watch))
            return watch, seen

        yield start
    for script in server.watches:
        script.put(HANG_UP)


def request(server, number=0):
    eventually(lambda: len(server.watches) > number)
    return server.watches[number]


def watching_threads():
    return [each for each in threading.enumerate() if each.name.endswith(("-members", "watches"))]


@pytest.mark.parametrize("options", [{}, {"gathers": True}, {"shares_threads": False}], ids=str)
def test_changes_come_in_order_and_the_next_request_has_the_same_connection(
    server, follow, options
):
    _, seen = follow(**options)
    names = [f"p{n}" for n in range(300)]
    text = b"".join(added(stored(name, b'"%s"' % (b"x" * 9000))) for name in names)
    request(server).put(CHUNKED + chunk(text[:50]))
    request(server).put(chunk(text[50:]) + END)
    request(server, 1).put(CHUNKED + chunk(added(stored("last"))))
    eventually(lambda: seen, [f"a/{name}" for name in (*names, "last")])
    assert len(set(server.peers)) == 1


def test_watches_that_wait_have_no_threads(server, follow):
    watches = [follow() for _ in range(40)]
    for number in range(40):
        request(server, number).put(CHUNKED + chunk(added(stored("x"))))
    eventually(lambda: all(seen == ["a/x"] for _, seen in watches))
    eventually(lambda: [each.name for each in watching_threads()], ["watches"])


def test_half_a_change_holds_up_no_other_watch(server, follow):
    _, slow = follow()
    request(server).put(CHUNKED + (whole := chunk(added(stored("slow"))))[:20])
    _, quick = follow()
    request(server, 1).put(CHUNKED + chunk(added(stored("quick"))))
    eventually(lambda: quick, ["a/quick"])
    request(server).put(whole[20:])
    eventually(lambda: slow, ["a/slow"])


def test_no_number_of_silent_servers_or_stuck_callbacks_holds_up_the_others(
    server, follow, monkeypatch
):
    monkeypatch.setattr(workers, "_MOST_THREADS", 2)
    released = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as mute, contextlib.ExitStack() as stack:
        stack.callback(released.set)
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        silent = [follow({"server": url})[0] for _ in range(3)]
        for number in range(3):
            follow(on_change=lambda *_: released.wait())
            request(server, number).put(CHUNKED + chunk(added(stored("stuck"))))
        _, seen = follow()
        request(server, 3).put(CHUNKED + chunk(added(stored("x"))))
        eventually(lambda: seen, ["a/x"])
        assert not any(each.synced.is_set() for each in silent)


def test_no_change_waits_behind_requests_that_are_not_answered_yet(server, follow, monkeypatch):
    _, seen = follow(seconds=600)
    request(server).put(CHUNKED + chunk(added(stored("before"))))
    eventually(lambda: seen)
    follow(seconds=600)
    request(server, 1)
    monkeypatch.setattr(workers, "_MOST_THREADS", 1)
    monkeypatch.setattr(workers, "_SECONDS_UNTIL_STALLED", 3600)
    request(server).put(chunk(added(stored("after"))))
    eventually(lambda: seen, ["a/before", "a/after"])


def test_a_callback_that_is_stuck_in_a_list_holds_up_no_other_list(server, follow):
    class OnePod(Handler):
        listed = listing(stored("x"))

    server.RequestHandlerClass = OnePod
    is_stuck, released = threading.Event(), threading.Event()
    with contextlib.ExitStack() as stack:
        stack.callback(released.set)
        first, _ = follow(on_change=lambda *_: is_stuck.set() or released.wait())
        assert is_stuck.wait(30)
        _, seen = follow()
        eventually(lambda: seen, ["a/x"])
    assert first.synced.wait(30)


@pytest.mark.parametrize(
    ("last", "words"),
    [(b"", "has been silent for 2 s"), (HANG_UP, "was closed"), (b"?\r\n", "without a length")],
)
def test_after_a_fault_it_goes_on_from_the_last_change(server, follow, last, words):
    watch, seen = follow(seconds=1)
    request(server).put(CHUNKED + chunk(added(stored("before"))))
    request(server).put(last)
    assert words in str(eventually(lambda: watch.failure))
    request(server, 1).put(CHUNKED + chunk(added(stored("after"))))
    eventually(lambda: (seen, watch.failure), (["a/before", "a/after"], None))
    assert len(server.peers) == 3  # it has listed once


@pytest.mark.parametrize("bug", [KeyError, StopIteration, SystemExit])
def test_a_bug_in_a_callback_leads_to_a_new_list(server, follow, caplog, bug):
    def fail(_key, manifest):
        if manifest:
            raise bug

    _, seen = follow(on_change=fail)
    request(server).put(CHUNKED + chunk(added(stored("x"))))
    eventually(lambda: seen, ["a/x"])  # as gone, since the list is empty
    assert "the watch of pods broke" in caplog.text


def test_a_watch_behind_another_begins_whenever_that_is_well(server, follow):
    first, _ = follow()
    request(server).put(HANG_UP)
    eventually(lambda: first.failure)
    second, _ = follow(behind=first)
    again = request(server, 1)
    assert not second.synced.is_set()
    again.put(CHUNKED)
    assert second.synced.wait(30)


def test_a_stopped_watch_hangs_up_without_waiting_for_a_change(server, follow):
    class Listening(Handler):
        def do_GET(self):
            if "watch=true" not in self.path:
                return super().do_GET()
            self.wfile.write(CHUNKED + chunk(added(stored("x"))))
            with contextlib.suppress(OSError):
                self.rfile.read(1)
            return hung_up.set()

    server.RequestHandlerClass, hung_up = Listening, threading.Event()
    watch, seen = follow(seconds=600)
    eventually(lambda: seen)
    watch.stop()
    assert hung_up.wait(30)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_through_a_proxy(server, follow, scheme, monkeypatch):
    """With ``https``, one TLS connection lies within another."""
    monkeypatch.setenv("SSL_CERT_FILE", str(server.authority.path.with_name("root.crt")))

    class Tunnel(http.server.BaseHTTPRequestHandler):
        def do_CONNECT(self):
            far = socket.create_connection(("127.0.0.1", server.server_port))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            ends = {self.connection: far, far: self.connection}
            with far, contextlib.suppress(OSError):
                while data := (source := select.select(ends, [], [])[0][0]).recv(2**16):
                    ends[source].sendall(data)

    with test_access.serving(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Tunnel)) as proxy:
        if scheme == "https":
            proxy.socket = server.socket.context.wrap_socket(proxy.socket, server_side=True)
        _, seen = follow({"proxy-url": f"{scheme}://127.0.0.1:{proxy.server_port}"})
        request(server).put(CHUNKED)
        for count in range(1, 4):
            request(server).put(chunk(added(stored("x", b'"%s"' % (b"x" * 40_000)))))
            eventually(lambda: len(seen), count)
        assert len(server.watches) == 1


@given(st.lists(st.binary(min_size=1, max_size=20) | st.just(END), max_size=4), st.integers(1, 30))
def test_chunks_may_arrive_cut_anywhere(parts, size):
    sent, body, found = b"".join(map(chunk, parts)) + END, arrivals._Chunked(), b""
    for start in range(0, len(sent), size):
        assert not body.is_complete
        found += b"".join(body.pieces(sent[start : start + size]))
    assert (found, body.is_complete) == (b"".join(parts), True)
