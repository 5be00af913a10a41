import copy
import warnings

import gymnasium
import mujoco
import numpy as np
import pytest

import sarl_bench
from sarl_bench.envs.gymnasium_batch import from_gymnasium
from sarl_bench.envs.lookup import get_environment
from sarl_bench.envs.scales import fixed_scale
from sarl_bench.errors import InputError, NotFiniteError
from sarl_bench.rollout import EndlessRollout, Rollout

GYMNASIUM = {
    "hopper": ("Hopper-v4", {}),
    "walker2d": ("Walker2d-v4", {}),
    "halfcheetah": ("HalfCheetah-v4", {}),
    "ant": ("Ant-v4", {"use_contact_forces": True}),
    "humanoid": ("Humanoid-v4", {}),
    "inverted-pendulum": ("InvertedPendulum-v4", {}),
    "reacher": ("Reacher-v4", {}),
}


def gymnasium_twin(name, model):
    gymnasium_id, options = GYMNASIUM[name]
    with warnings.catch_warnings(action="ignore"):
        twin = gymnasium.make(gymnasium_id, disable_env_checker=True, **options)
    twin.unwrapped.model = copy.copy(model)
    twin.unwrapped.data = mujoco.MjData(twin.unwrapped.model)
    return twin


@pytest.mark.parametrize("name", GYMNASIUM)
def test_steps_equal_gymnasiums_given_the_same_model(name):
    env, rng = get_environment(name), np.random.default_rng(0)
    rollout = Rollout(env, np.array([[3, 4, 5]]))
    twins = [gymnasium_twin(name, rollout.simulators.model) for _ in range(3)]
    starts = [twin.reset(seed=3 + i)[0] for i, twin in enumerate(twins)]
    np.testing.assert_array_equal(rollout.observation[0], starts)
    for step in rollout.run(lambda _: rng.normal(0, 0.7, (1, 3, env.action_size)), 200):
        for i in np.flatnonzero(step.running):
            action = step.action[0, i]
            observation, reward, terminated, truncated, _ = twins[i].step(action)
            if name == "humanoid":
                reward += 0.1 * (np.square(action) - np.square(action.clip(-0.4, 0.4))).sum()
                reward -= min(5e-7 * np.square(twins[i].unwrapped.data.cfrc_ext).sum(), 10)
            np.testing.assert_array_equal(rollout.observation[0, i], observation)
            assert step.reward[0, i] == pytest.approx(reward, abs=1e-9)
            assert step.done[0, i] == (terminated or truncated)
    assert name in ("halfcheetah", "ant") or not rollout.running.any()


@pytest.mark.parametrize(
    ("name", "masses"),
    [
        ("hopper", [3.534292, 3.926991, 2.714336, 5.089380]),
        ("walker2d", [3.534292, 3.926991, 2.714336, 2.940531]),
        ("halfcheetah", [6.360313, 1.535248, 1.580940, 1.069191]),
        ("ant", [0.327249, 0.036477, 0.036477, 0.064911]),
        ("humanoid", [8.322079, 2.035752, 5.852787, 4.525556]),
    ],
)
def test_masses_are_those_of_mujoco_1_5(name, masses):
    model = get_environment(name).simulators(1, 1).model
    np.testing.assert_allclose(model.body_mass[1:5], masses, atol=1e-6)


@pytest.mark.parametrize("typed", ["hopper", "Hopper", "Hopper-v2", " HOPPER-V2 "])
def test_spellings_of_the_papers_task(typed):
    assert get_environment(typed).name == "hopper"


def test_other_ids_are_gymnasiums_and_borrow_what_fits():
    hopper, ant, pendulum = map(get_environment, ["hopper-v5", "Ant-v5", "Pendulum-v1"])
    assert (hopper.name, hopper.epsilon) == ("Hopper-v5", 0.075)
    np.testing.assert_array_equal(fixed_scale(hopper), fixed_scale(get_environment("hopper")))
    assert fixed_scale(ant) is None
    assert (pendulum.epsilon, pendulum.max_steps) == (None, 200)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("hoper", "Did you mean 'hopper'"),
    ],
)
def test_unusable_names_are_explained(name, message):
    with pytest.raises(InputError, match=message):
        get_environment(name)


def test_thread_count_changes_nothing():
    env = get_environment("ant")
    rollouts = [Rollout(env, np.arange(4)[None], threads) for threads in (1, 2)]
    for rollout in rollouts:
        list(rollout.run(lambda moment: np.sin(moment.observation[..., :8]), 30))
    np.testing.assert_array_equal(*(rollout.observation for rollout in rollouts))


def broken_pendulum():
    pendulum = gymnasium.make("Pendulum-v1")
    return gymnasium.wrappers.TransformObservation(
        pendulum, lambda o: o * (np.nan if abs(o[2]) > 2 else 1), None
    )


def test_a_non_finite_observation_is_an_error_or_marks_its_member():
    sarl_bench.register_env("broken")(broken_pendulum)
    env, seeds = get_environment("broken"), np.arange(4).reshape(2, 2)
    with pytest.raises(NotFiniteError, match="non-finite observation at step"):
        list(Rollout(env, seeds).run(lambda _: np.ones((2, 2, 1))))
    endless = EndlessRollout(get_environment("hopper"), seeds)
    list(endless.run(lambda _: np.array([0, np.nan]).reshape(2, 1, 1) * np.ones((2, 2, 3)), 3))
    assert endless.faults == {1: "a non-finite action"}


def test_an_action_space_that_does_not_fit_is_explained():
    def make():
        env = gymnasium.make("CartPole-v1")
        env.action_space = gymnasium.spaces.MultiBinary(2)
        return env

    with pytest.raises(InputError, match="Discrete or a flat Box"):
        from_gymnasium("switches", make)
