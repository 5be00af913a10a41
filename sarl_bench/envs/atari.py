"""The paper's four Atari games on ALE's batched emulator, with the paper's preprocessing."""

from functools import partial
from importlib.util import find_spec

import numpy as np
from PIL import Image

from sarl_bench.envs.base import Array, Environment, Indices
from sarl_bench.errors import InputError

SIDE = 84
PIXELS = SIDE * SIDE
_HEIGHT, _WIDTH = 210, 160
_FIRST_ROW, _PADDING = 21, 4
_MAX_STEPS = 15_000
HOW_TO_INSTALL = '`pip install ".[atari]"` in the clone, or `pip install ale-py`, in Python 3.14'


def preprocess(screens: Array, crop_shift: int) -> Array:
    """Colour screens [n, 210, 160, 3] to [n, 84 * 84] in [0, 1]: grey, halved and transposed."""
    rows = screens[:, _FIRST_ROW + crop_shift :][:, : 2 * SIDE]
    # All screens as one tall image; each has an even height, so halving never mixes two.
    halved = Image.fromarray(rows.reshape(-1, _WIDTH, 3)).convert("L").reduce(2)
    frames = np.zeros((len(screens), SIDE, SIDE), np.float32)
    frames[:, _PADDING // 2 : -_PADDING // 2] = np.asarray(halved).reshape(-1, SIDE, _WIDTH // 2).mT
    return frames.reshape(len(screens), -1) / 255


class AtariSimulators:
    """ALE steps every emulator at once, so those left out of a step play a no-op."""

    def __init__(self, rom: str, crop_shift: int, count: int, threads: int) -> None:
        import ale_py.vector_env

        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self._crop_shift, self._count = crop_shift, count
        self._emulators = ale_py.vector_env.AtariVectorEnv(
            rom,
            count,
            num_threads=min(threads, count),
            img_height=_HEIGHT,
            img_width=_WIDTH,
            grayscale=False,
            stack_num=1,
            reward_clipping=False,
        )

    def reset(self, ids: Indices, seeds: Array) -> Array:
        chosen = {"reset_mask": np.isin(np.arange(self._count), ids)}
        screens, self._info = self._emulators.reset(seed=seeds % 2**31, options=chosen)
        return preprocess(screens[ids, 0], self._crop_shift)

    def step(self, ids: Indices, actions: Array) -> tuple[Array, Array, Array]:
        choices = np.zeros(self._count, np.int32)
        choices[ids] = actions.argmax(1)
        screens, reward, ended, truncated, self._info = self._emulators.step(choices)
        return preprocess(screens[ids, 0], self._crop_shift), reward[ids], (ended | truncated)[ids]

    def internals(self, ids: Indices) -> dict[str, Array]:
        return {"lives": self._info["lives"][ids]}


def _game(name: str, rom: str, actions: int, crop_shift: int) -> Environment:
    def simulators(count: int, threads: int) -> AtariSimulators:
        check_installed(game)
        return AtariSimulators(rom, crop_shift, count, threads)

    game = Environment(
        name,
        PIXELS,
        np.zeros(actions),
        np.ones(actions),
        _MAX_STEPS,
        simulators,
        epsilon=1 / 255,
        family=name,
        discrete=True,
        image=(1, SIDE, SIDE),
    )
    return game


def is_playable(env: Environment) -> bool:
    return not env.image or find_spec("ale_py") is not None


def check_installed(env: Environment) -> None:
    if not is_playable(env):
        raise InputError(f"{env.name} needs the atari extra: {HOW_TO_INSTALL}.")


pong = partial(_game, "pong", "pong", actions=4, crop_shift=10)
freeway = partial(_game, "freeway", "freeway", actions=3, crop_shift=0)
bankheist = partial(_game, "bankheist", "bank_heist", actions=6, crop_shift=0)
roadrunner = partial(_game, "roadrunner", "road_runner", actions=6, crop_shift=20)
