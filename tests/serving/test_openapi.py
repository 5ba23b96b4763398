import subprocess
import sys
from pathlib import Path

import pytest
import schemathesis
from tiny_bundle import RED, photo

from tagmend_serve.refusals import STATUS
from tagmend_serve.uploads import Options


def test_generated_requests_get_the_described_answers(server, tmp_path):
    # Random bytes are valid by the description and still no image, so acceptance cannot be asked for.
    options = ["--checks=all", "--exclude-checks=positive_data_acceptance", "--max-examples=20", "--seed=0"]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/docs.json", *options]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


@pytest.mark.parametrize("request_", [{"content": photo(RED)}, {"files": [("images", photo(RED)), ("images", b"?")]}])
def test_answers_to_real_photos_are_as_described(server, request_):
    schema = schemathesis.openapi.from_dict(server.http.get("/docs.json").json())
    response = server.http.post("/v1/tag?scores=true", **request_)
    assert response.is_success
    response.request.read()
    schema["/v1/tag"]["POST"].validate_response(response)


def test_every_option_and_status_is_described(server):
    operation = server.http.get("/docs.json").json()["paths"]["/v1/tag"]["post"]
    assert {parameter.get("name", "model") for parameter in operation["parameters"]} == set(Options.model_fields)
    never_seen = {STATUS["client_gone"], STATUS["method_not_allowed"]}
    assert set(map(int, operation["responses"])) == {200, *STATUS.values()} - never_seen
