import socket
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import bentoml
import pytest
from tiny_bundle import CARD, GREEN, POISON, RED, TAGS, YELLOW, expected_scores, photo

from tagmend import Tagger


def failure(response):
    return response.status_code, response.json()["error"]["code"]


def test_http_gives_what_python_gives_whatever_the_declared_type(server, bundles):
    image = photo(YELLOW, "JPEG")
    [expected] = Tagger(bundles[0]).tag([image], scores=True)
    for declared in ("image/png", "application/json", "application/x-www-form-urlencoded"):
        answer = server.http.post("/v1/tag?scores=true", content=image, headers={"content-type": declared}).json()
        assert answer == {"model": server.http.get("/v1/model").json()["id"], "results": [expected | {"image": "body"}]}


def test_a_bad_file_fails_alone(server):
    contents = {"a.txt": photo(RED), "b.png": b"junk", "c.png": photo(POISON), "d é.jpg": photo(GREEN), "e.png": b""}
    response = server.http.post("/v1/tag", files=[("images", item) for item in contents.items()])
    results = response.json()["results"]
    assert [result["image"] for result in results] == list(contents)
    outcomes = [result["error"]["code"] if "error" in result else result["tags"][0]["tag"] for result in results]
    assert outcomes == ["red", "unreadable_image", "non_finite_scores", "green", "unreadable_image"]


def test_a_form_that_is_not_closed_is_refused(server):
    def post(body):
        return server.http.post("/v1/tag", content=body, headers={"content-type": "multipart/form-data; boundary=x"})

    part = b'--x\r\nContent-Disposition: form-data; name="images"; filename="a.png"\r\n\r\n' + photo(RED) + b"\r\n"
    for ending in (b"--x--", b"--x--\r\n"):
        assert len(post(2 * part + ending).json()["results"]) == 2
    for ending in (b"", b"--x", b"--x\r\n", part[:30]):
        assert failure(post(2 * part + ending)) == (400, "bad_request")


def test_concurrent_callers_each_get_their_own_answer(server):
    def ask(index):
        colour, model = (index + 1, 255 - index, 77), ("colours", "odd")[index % 2]
        response = server.http.post(f"/v1/tag?scores=true&model={model}", content=photo(colour) if index % 7 else b"?")
        if index % 7 == 0:
            assert failure(response) == (422, "unreadable_image")
            return
        assert response.json()["model"].startswith(f"{model}@")
        assert list(response.json()["results"][0]["scores"].values()) == pytest.approx(
            expected_scores(colour), abs=1e-5
        )

    with ThreadPoolExecutor(24) as pool:
        list(pool.map(ask, range(200)))


def test_the_model_is_described(server):
    model = server.http.get("/v1/model").json()
    assert (model["name"], model["models"], model["tags"]) == ("colours", ["colours", "odd"], TAGS)
    assert model["thresholds"] == dict.fromkeys(TAGS, 0.5)
    assert (model["precision"], model["provider"]) in [
        ("int8", "CPUExecutionProvider"),
        ("fp32", "CUDAExecutionProvider"),
    ]
    assert model["card"] == CARD
    assert model["limits"]["pixels"] > 200e6
    assert "grün" in server.http.get("/v1/model?model=odd").json()["tags"]


@pytest.mark.parametrize(("query", "count"), [("top_k=1", 1), ("top_k=3", 3), ("threshold=0.98", 1), ("", 2)])
def test_options_choose_the_tags(server, query, count):
    assert len(server.http.post(f"/v1/tag?{query}", content=photo(YELLOW)).json()["results"][0]["tags"]) == count


@pytest.mark.parametrize("query", ["top_k=0", "top_k=x", "threshold=nan", "threshold=2", "topk=1", "top_k=1&top_k=2"])
def test_a_wrong_option_is_named(server, query):
    response = server.http.post(f"/v1/tag?{query}", content=photo(RED))
    assert failure(response) == (400, "bad_request")
    assert query.partition("=")[0] in response.text


def test_each_refusal_has_its_status(server):
    post, png = server.http.post, photo(RED)
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + png[24:29]
    giant = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    assert failure(post("/v1/tag", content=giant)) == (413, "image_too_large")
    assert failure(post("/v1/tag", content=b"")) == (422, "unreadable_image")
    assert failure(post("/v1/tag", content=photo(POISON))) == (500, "non_finite_scores")
    assert failure(post("/v1/tag?model=nope", content=png)) == (404, "unknown_model")
    assert failure(post("/v1/tag", content=bytes(1_000_001))) == (413, "request_too_large")
    assert failure(post("/v1/tag", content=(bytes(300_000) for _ in range(4)))) == (413, "request_too_large")
    assert failure(post("/v1/tag", files=[("images", png)] * 9)) == (413, "too_many_files")
    assert post("/v1/tag", files=[("images", png)] * 8).is_success
    assert failure(post("/v1/tag", files={"file": png})) == (400, "bad_request")
    for declared in ("multipart/form-data", "multipart/form-data; boundary=x"):
        assert failure(post("/v1/tag", content=png, headers={"content-type": declared})) == (400, "bad_request")
    assert failure(server.http.get("/v1/tag")) == (405, "method_not_allowed")


def test_a_path_or_url_from_a_client_is_never_opened(server, tmp_path):
    (tmp_path / "private.png").write_bytes(photo(RED))
    with socket.create_server(("127.0.0.1", 0)) as bait:
        for text in (str(tmp_path / "private.png"), f"http://127.0.0.1:{bait.getsockname()[1]}/a.png"):
            for request in ({"content": text}, {"json": {"images": [text]}}, {"files": {"images": (None, text)}}):
                assert server.http.post("/v1/tag", **request).is_client_error
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()


def test_the_api_key_guards_the_models_but_not_the_health_checks(locked_server):
    http = locked_server.http
    for header in (b"", b"Bearer wrong", b"Basic sesame", b"Bearer s\xe9same"):
        assert http.post("/v1/tag", content=photo(RED), headers={"authorization": header}).status_code == 401
        assert http.get("/v1/model", headers={"authorization": header}).status_code == 401
    assert http.post("/v1/tag", content=photo(RED), headers={"authorization": "Bearer sesame"}).is_success
    assert http.get("/livez").is_success


def test_bentomls_own_client_tags_files(locked_server, tmp_path):
    for name, colour in [("a.png", YELLOW), ("b.png", GREEN)]:
        (tmp_path / name).write_bytes(photo(colour))
    with bentoml.SyncHTTPClient(locked_server.url, token="sesame") as client:
        answer = client.tag(images=sorted(tmp_path.iterdir()), top_k=1, model="colours", threshold=None)
    assert [[entry["tag"] for entry in result["tags"]] for result in answer["results"]] == [["red"], ["green"]]
