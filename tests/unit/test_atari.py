import sys

import ale_py
import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence

import sarl_bench
from sarl_bench.envs.lookup import get_environment
from sarl_bench.evaluation.references import References

GAMES = {
    "pong": ("pong", 10),
    "freeway": ("freeway", 0),
    "bankheist": ("bank_heist", 0),
    "roadrunner": ("road_runner", 20),
}


@pytest.fixture
def brief_games(monkeypatch):
    monkeypatch.setattr("sarl_bench.envs.atari._MAX_STEPS", 25)


class Squint(torch.nn.Module):
    def __init__(self, rounds):
        super().__init__()
        self.rounds, self.layer = rounds, torch.nn.Linear(84 * 84, 4)

    def forward(self, frames):
        return self.layer(((frames * 255).round() if self.rounds else frames)[:, 0].flatten(1, 2))


@pytest.mark.parametrize("game", GAMES)
def test_frames_equal_the_papers_recipe_on_a_lone_emulator(game):
    (rom, shift), env, ids = GAMES[game], get_environment(game), np.arange(1)
    ours, lone = env.simulators(1, 1), ale_py.ALEInterface()
    ours.reset(ids, ids + 5)
    lone.setFloat("repeat_action_probability", 0)
    lone.loadROM(ale_py.roms.get_rom_path(rom))
    lone.reset_game()
    actions = lone.getMinimalActionSet()
    waited = ours._info["episode_frame_number"][0]
    assert 1 <= waited <= 32
    for frame in range(waited):
        fires = frame == waited - 1 and ale_py.Action.FIRE in actions
        lone.act(ale_py.Action.FIRE if fires else ale_py.Action.NOOP)
    for choice in np.random.default_rng(0).integers(env.action_size, size=60):
        frame, reward, _ = ours.step(ids, np.eye(env.action_size)[[choice]])
        rewards, screens = zip(
            *((lone.act(actions[choice]), lone.getScreenRGB()) for _ in range(4)), strict=True
        )
        grey = np.pad((np.maximum(*screens[2:]) @ [0.299, 0.587, 0.114]).round(), [(0, 0), (4, 4)])
        expected = grey[21 + shift :][:168].reshape(84, 2, 84, 2).mean((1, 3)).T
        np.testing.assert_allclose(255 * frame.reshape(84, 84), expected, atol=0.51)
        assert reward == sum(rewards)


def test_the_papers_ids_name_the_games():
    assert get_environment("BankHeistNoFrameskip-v4").name == "bankheist"


def test_without_the_extra_asking_for_pong_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py", None)
    for ask in (
        lambda: sarl_bench.train("dqn", "pong"),
        lambda: sarl_bench.score(Squint(False), "pong"),
        lambda: sarl_bench.reproduce(table=3, env="pong"),
    ):
        with pytest.raises(sarl_bench.InputError, match=r"\.\[atari\]"):
            ask()
    cells = sarl_bench.reproduce(table=3, retrain="none").cells
    assert {cell.verdict for cell in cells} == {"not-run"}


@pytest.mark.usefixtures("brief_games")
def test_a_module_gets_frames_and_attacks_keep_them_valid():
    card = sarl_bench.score(
        Squint(False), "pong", attacks="pgd10", episodes=1, trace="t.npz", workers=1
    )
    trace = np.load("t.npz")
    assert not card.warnings
    assert 0 <= trace["seen"].min() <= trace["seen"].max() <= 1
    assert np.abs(trace["seen"] - trace["obs"]).max() == pytest.approx(1 / 255, rel=1e-3)
    assert trace["action"].shape == (25,)


@pytest.mark.usefixtures("brief_games")
def test_hidden_gradients_on_pixels_are_not_ranked():
    card = sarl_bench.score(Squint(True), "pong", episodes=1, workers=1)
    assert "hidden gradients on pixels" in card.deviations
    with pytest.raises(sarl_bench.InputError, match="mad attacks continuous actions"):
        sarl_bench.score(Squint(True), "pong", attacks="mad")


@pytest.mark.usefixtures("brief_games")
@pytest.mark.parametrize("env", ["pong", "hopper"])
def test_record_shows_both_sides_moving(env, vanilla):
    agent, attack = (Squint(False), "pgd10") if env == "pong" else (vanilla, "mad")
    done = sarl_bench.record(agent, env, attack=attack, steps=100, workers=1)
    with Image.open(done.file) as gif:
        first, *_, last = (np.array(f.convert("L"))[30:] for f in ImageSequence.Iterator(gif))
    assert list(done.returns) == ["none", attack]
    assert all(half.any() for half in np.hsplit(first != last, 2))


def test_the_stored_sa_dqn_wins_the_first_points_under_attack(monkeypatch):
    monkeypatch.setattr("sarl_bench.envs.atari._MAX_STEPS", 300)
    path = References().agent_path("pong", "sa-dqn-convex")
    assert sarl_bench.score(path, attacks="pgd10", episodes=3, workers=1).worst_return > 1
