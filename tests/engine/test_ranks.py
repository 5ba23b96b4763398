import subprocess

import pytest
import torch
import yaml
from accelerate.commands.config.config_args import load_config_from_file
from rank_probe import CASES, probe
from tiny_run import ROOT, TINY_FLAGS, free_port, launcher

from tagmend import Tagger

TRAIN = ROOT / "training/train.py"


@pytest.fixture(scope="module")
def ranks(squares, tmp_path_factory):
    out = tmp_path_factory.mktemp("ranks")
    command, environment = launcher()
    command += [ROOT / "tests/support/rank_probe.py", squares, out]
    subprocess.run(command, env=environment | {"TAGMEND_CACHE": str(out / "cache")}, check=True, timeout=600)
    assert len(list(out.glob("cache/features/*/*.bin"))) == 2  # one shard from each rank
    return [torch.load(out / f"rank{rank}.pt") for rank in (0, 1)]


@pytest.mark.parametrize("case", CASES)
def test_the_ranks_stay_identical_and_score_each_image_once(ranks, case):
    first, second = (rank[case] for rank in ranks)
    torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)
    assert first["metrics"] == second["metrics"]
    assert first["scored"] == first["holdout"]


@pytest.mark.parametrize("case", ["bce-head", "asl-full", "mllsc-head", "mllsc-full", "mend-full", "accumulated"])
def test_two_ranks_equal_one_process_at_the_same_global_batch(ranks, case, squares, tmp_path):
    alone, shared = probe(squares, tmp_path, case.replace("accumulated", "bce-full")), ranks[0][case]
    assert any(gradient.abs().max() > 1e-3 for gradient in alone["gradients"])
    torch.testing.assert_close(shared["gradients"], alone["gradients"], rtol=1e-2, atol=1e-4)
    torch.testing.assert_close(shared["metrics"], alone["metrics"], rtol=2e-3, atol=0)


def test_two_machines_that_share_no_folder_train_and_export(squares, tmp_path):
    port, processes = free_port(), []
    for machine in "01":
        (home := tmp_path / machine).mkdir()
        command, environment = launcher("--num_machines", "2", "--machine_rank", machine, port=port)
        command += [TRAIN, squares, "--test", squares, *TINY_FLAGS, "--epochs=3", "--tune=full", "--run=run"]
        environment["TAGMEND_CACHE"] = str(home / "cache")
        processes.append(subprocess.Popen(command, cwd=home, env=environment, stdout=subprocess.PIPE, text=True))
    outputs = [process.communicate(timeout=300)[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0]
    assert "on 120 images" in outputs[0]
    assert "Bundle" not in outputs[1]
    assert yaml.safe_load((tmp_path / "0/run/config.yaml").read_text())["resources"]["end_to_end"]["global_batch"] == 16
    assert Tagger(tmp_path / "0/run/bundle").tags == ["blue", "green", "red", "yellow"]


def test_ranks_that_would_not_synchronise_are_refused(squares, tmp_path):
    command, environment = launcher()
    del environment["ACCELERATE_USE_CPU"]
    result = subprocess.run([*command, TRAIN, squares, *TINY_FLAGS], cwd=tmp_path, env=environment, capture_output=True)
    assert result.returncode
    assert b"would not share gradients" in result.stderr
    assert not list(tmp_path.iterdir())


def test_accelerate_reads_the_shipped_configs():
    configs = {file.stem: load_config_from_file(str(file)) for file in (ROOT / "training/accelerate").glob("*.yaml")}
    assert {name: config.num_machines for name, config in configs.items()} == {"one-machine": 1, "two-machines": 2}
