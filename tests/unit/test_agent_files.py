import io
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from torch import nn

import sarl_bench
from sarl_bench.errors import InputError, NotFiniteError, SarlError
from sarl_bench.policies.agent_file import read_safetensors, serialize_agent
from sarl_bench.policies.checkpoints import read_checkpoint
from sarl_bench.policies.loading import read_agent
from sarl_bench.policies.records import read_pickle


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_saving_and_loading_changes_nothing(vanilla):
    content = serialize_agent(sarl_bench.load(vanilla))
    Path("copy.bin").write_bytes(content)
    assert serialize_agent(sarl_bench.load("copy.bin")) == content


def test_a_saved_agent_scores_the_same_in_a_new_process(vanilla, cli, monkeypatch):
    here = sarl_bench.score(sarl_bench.load(vanilla), attacks="none,mad", episodes=2, threat="own")
    options = ["--attacks", "none,mad", "--episodes", 2, "--threat", "own", "--json"]
    there = json.loads(cli("score", vanilla, *options).stdout)
    assert there["results"] == [result.model_dump() for result in here.results]


@pytest.mark.parametrize("zipped", [True, False])
def test_a_file_that_would_run_code_is_refused(zipped):
    torch.save({"policy_model": Trap()}, "evil.model", _use_new_zipfile_serialization=zipped)
    Path("bare.model").write_bytes(pickle.dumps(Trap()))
    for name in ("evil.model", "bare.model"):
        with pytest.raises(InputError, match="would run code"):
            sarl_bench.load(name)
    assert read_pickle(pickle.dumps(Trap())).arguments == ("sprung",)
    assert not Path("sprung").exists()


def unzipped(saved):
    stream = io.BytesIO()
    torch.save(saved, stream, _use_new_zipfile_serialization=False)
    return stream.getvalue()


def test_a_checkpoint_from_before_zip_files_reads_as_pytorch_wrote_it():
    grid = torch.arange(12.0).view(3, 4)
    kinds = (torch.half, torch.double, torch.long, torch.int, torch.uint8, torch.bool)
    saved = {
        "module": nn.BatchNorm1d(3).state_dict(),
        "views": [grid, grid.T, grid[1:, ::2], grid[2, 3], grid[:0]],
        "kinds": tuple(grid.to(kind) for kind in kinds),
        "parameter": nn.Parameter(grid + 1),
        "rate": 0.5,
    }
    torch.testing.assert_close(read_checkpoint(unzipped(saved), ""), saved, rtol=0, atol=0)


def test_a_tensor_cannot_reach_past_the_bytes_in_its_file():
    content = unzipped(torch.ones(7))
    shorter = content[: -8 - 7 * 4] + (2).to_bytes(8, "little") + content[-2 * 4 :]
    Path("short.model").write_bytes(shorter)
    with pytest.raises(InputError, match="out of bounds"):
        sarl_bench.load("short.model")


@pytest.fixture(params=["ours", "unzipped", "released"])
def sample(request, vanilla):
    if request.param == "ours":
        return vanilla.read_bytes()
    if request.param == "unzipped":
        layers = {"fc_action": (11, 3), "fc_critic": (14, 1)}
        modules = {name: nn.Sequential(nn.Linear(*sizes)) for name, sizes in layers.items()}
        content = unzipped(nn.ModuleDict(modules).state_dict())
        Path("whole.model").write_bytes(content)
        assert sarl_bench.load("whole.model").env == "hopper"
        return content
    return request.getfixturevalue("released")("model-ppo-hopper-median.model").read_bytes()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 0.999))
def test_a_truncated_file_is_named(sample, share):
    Path("cut.model").write_bytes(sample[: int(share * len(sample))])
    with pytest.raises(InputError, match=r"cut\.model"):
        sarl_bench.load("cut.model")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.dictionaries(st.integers(0, 3000), st.integers(0, 255), min_size=1, max_size=3))
def test_a_corrupted_file_loads_whole_or_is_refused(sample, changes):
    content = bytearray(sample)
    for place, byte in changes.items():
        content[place % len(content)] = byte
    Path("fuzzed.model").write_bytes(content)
    try:
        agent = sarl_bench.load("fuzzed.model")
    except SarlError:
        return
    assert agent.actor(torch.zeros(1, 1, 11)).shape == (1, 1, 3)


def test_non_finite_weights_and_newer_formats_are_refused(vanilla):
    agent = sarl_bench.load(vanilla)
    agent.actor.layers[0].weight[0, 0, 0] = torch.nan
    Path("nan.safetensors").write_bytes(serialize_agent(agent))
    with pytest.raises(NotFiniteError, match="NaN"):
        sarl_bench.load("nan.safetensors")
    safetensors.torch.save_file({}, "new.safetensors", {"sarl_bench": '{"format": 3}'})
    with pytest.raises(InputError, match="Upgrade"):
        sarl_bench.load("new.safetensors")


def test_every_released_file_loads_with_its_environment(released):
    paths = list(released().rglob("*.model*"))
    assert paths
    for path in paths:
        assert sarl_bench.load(path).env.replace("-", "").removesuffix("2d") in str(path).lower()


def test_a_task_of_the_same_sizes_is_still_the_wrong_one(released):
    with pytest.raises(InputError, match="trained in walker2d, not halfcheetah"):
        sarl_bench.score(released("model-ppo-walker-median.model"), "halfcheetah")


def test_the_released_lstm_equals_pytorchs(released):
    path = released("model-atla-lstm-sappo-hopper.model")
    weights, actor = (
        read_checkpoint(path.read_bytes(), "")["policy_model"],
        sarl_bench.load(path).actor,
    )
    layers = {"embedding_layer": nn.Linear(11, 64), "output_layer": nn.Linear(64, 3)}
    modules = nn.ModuleDict(layers | {"lstm": nn.LSTM(64, 64)})
    assert not modules.load_state_dict(weights, strict=False).missing_keys
    inputs, memory = torch.randn(6, 2, 11), torch.zeros(1, 2, actor.memory_size)
    expected = modules.output_layer(modules.lstm(modules.embedding_layer(inputs))[0])
    for x, action in zip(inputs, expected, strict=True):
        ours, memory = actor.step(x[None], memory)
        np.testing.assert_allclose(ours[0], action.detach(), atol=1e-4)


def test_a_released_adversary_replays_to_its_published_return(released):
    card = sarl_bench.score(
        released("attack-sappo-convex-halfcheetah.model"),
        attacks="replay",
        episodes=5,
        threat="own",
    )
    assert card.worst_return == pytest.approx(3028, rel=0.03)


def test_a_file_of_version_1_opens_whole(vanilla):
    tensors, metadata = read_safetensors(vanilla)
    header = json.loads(metadata["sarl_bench"]) | {"format": 1}
    header.pop("discrete", None)
    for shape in header["networks"].values():
        shape.pop("strides", None)
    safetensors.torch.save_file(tensors, "old.safetensors", {"sarl_bench": json.dumps(header)})
    Path("new.safetensors").write_bytes(serialize_agent(read_agent(Path("old.safetensors"))))
    again, new_metadata = read_safetensors(Path("new.safetensors"))
    torch.testing.assert_close(again, tensors, rtol=0, atol=0)
    assert json.loads(new_metadata["sarl_bench"])["settings"] == header["settings"]
