"""Overload, departures and shutdown, on a model that is slow enough for requests to pile up."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from tiny_bundle import RED, make_bundle, photo

from tagmend.hardware import gpu_count

QUEUE = 24
pytestmark = pytest.mark.skipif(bool(gpu_count()), reason="on a GPU nothing piles up")


@pytest.fixture(scope="module")
def serve_slowly(start, tmp_path_factory):
    bundle = make_bundle(tmp_path_factory.mktemp("slow") / "slow", work=3)
    return lambda: start("tagmend", "serve", bundle, "--threads", 1, "--workers", 1, TAGMEND_MAX_QUEUE=QUEUE)


@pytest.fixture(scope="module")
def slow(serve_slowly):
    with serve_slowly() as server:
        yield server


def send(server, body, length=None, headers=""):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    head = f"POST /v1/tag HTTP/1.1\r\nHost: x\r\n{headers}Content-Length: {length or len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


def status(connection):
    with connection, connection.makefile("rb") as reply:
        return int(reply.readline().split()[1])


def test_a_burst_is_batched_and_its_excess_refused(slow):
    with ThreadPoolExecutor(3 * QUEUE) as pool:
        responses = list(pool.map(lambda _: slow.http.post("/v1/tag", content=photo(RED)), range(3 * QUEUE)))
    assert {response.status_code for response in responses} == {200, 429}
    assert all(response.headers["retry-after"] for response in responses if response.status_code == 429)
    assert slow.metric("tagmend_batch_size_sum") > slow.metric("tagmend_batch_size_count")
    assert slow.metric("tagmend_queue_depth") == 0


def test_heavy_overload_shortens_the_queue_while_it_lasts(slow, wait_for):
    def refusals(requests):
        with ThreadPoolExecutor(requests) as pool:
            return "".join(pool.map(lambda _: slow.http.post("/v1/tag", content=photo(RED)).text, range(requests)))

    wait_for(lambda: "the queue of 8 images is full" in refusals(4 * QUEUE))
    wait_for(lambda: "is full" not in refusals(QUEUE // 2) + refusals(QUEUE))


def test_work_for_clients_that_left_is_dropped(slow, wait_for):
    before = slow.metric("tagmend_batch_size_sum")
    connections = [send(slow, photo(RED)) for _ in range(QUEUE)]
    wait_for(lambda: slow.metric("tagmend_queue_depth") > QUEUE / 2)
    for connection in connections:
        connection.close()
    wait_for(lambda: slow.metric("tagmend_queue_depth") == 0)
    assert slow.http.post("/v1/tag", content=photo(RED)).is_success
    assert slow.metric("tagmend_batch_size_sum") - before < QUEUE
    assert slow.metric("tagmend_errors_total", cause="client_gone") > 0
    assert "Traceback" not in slow.log.read_text()


def test_an_oversized_upload_is_refused_before_it_is_sent(slow):
    assert status(send(slow, b"", length=10**12)) == 413


def test_a_stalled_upload_holds_the_buffer_only_until_its_timeout(locked_server, wait_for):
    def post():
        return locked_server.http.post("/v1/tag", content=bytes(200_000), headers={"authorization": "Bearer sesame"})

    def stall():
        """Either upload may reach the buffer first."""
        stalled = send(locked_server, bytes(900_000), length=950_000, headers="Authorization: Bearer sesame\r\n")
        return [post().status_code for _ in range(3)][-1], status(stalled)

    wait_for(lambda: stall() == (429, 408))
    assert post().status_code == 422


def test_connections_that_never_finish_a_request_are_closed(locked_server, wait_for):
    silent, half_headers, trickling, answered = (
        socket.create_connection(("127.0.0.1", locked_server.port), timeout=60) for _ in range(4)
    )
    refused = send(locked_server, b"", length=1000)  # it has no API key
    answered.sendall(b"GET /v1/model HTTP/1.1\r\nHost: x\r\n\r\n")
    assert all(connection.recv(1) == b"H" for connection in (answered, refused))
    for connection in (half_headers, trickling, answered, refused):
        connection.sendall(b"POST /v1/tag HTTP/1.1\r\nHost: ")

    def is_closed():
        try:
            trickling.sendall(b"x")
        except ConnectionError:
            return True

    with trickling:
        wait_for(is_closed)
    for connection in (silent, half_headers, answered, refused):
        with connection, connection.makefile("rb") as reply:
            assert b"200 OK" not in reply.read()  # which returns only when the server closes


def test_sigterm_answers_what_was_admitted(serve_slowly, wait_for):
    with serve_slowly() as server:
        connections = [send(server, photo(RED)) for _ in range(QUEUE)]
        wait_for(lambda: server.metric("tagmend_queue_depth") + server.metric("tagmend_images_total") >= QUEUE)
        assert server.metric("tagmend_queue_depth")
        server.process.terminate()
        assert [status(connection) for connection in connections] == [200] * QUEUE
        assert server.process.wait(60) == 0
