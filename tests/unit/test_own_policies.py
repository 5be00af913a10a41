import threading
from pathlib import Path

import numpy as np
import pytest
import torch

import sarl_bench
from sarl_bench.attacks.directors import push
from sarl_bench.errors import InputError, NotFiniteError

QUICK = {"episodes": 3, "threat": "fixed", "workers": 1}
GAIN = np.array([[0.3, 4.0, 0.4, 0.6]])


def tensor_policy(obs):
    return obs @ torch.tensor(GAIN.T, dtype=torch.float32)


class Smoothing(torch.nn.Module):
    """Its state has the batch on the second axis, as torch's recurrent layers do."""

    def forward(self, obs, state=None):
        previous = torch.zeros(1, len(obs), 1) if state is None else state[0]
        action = 0.9 * tensor_policy(obs) + 0.1 * previous[0]
        return action, (action[None],)


def smoothing_by_row(obs, state):
    action = 0.9 * GAIN @ np.asarray(obs) + 0.1 * (0 if state is None else state)
    return action, action


class Stateful:
    previous = 0

    def __call__(self, obs):
        self.previous = 0.5 * self.previous + tensor_policy(obs.detach())
        return self.previous


def actions(policy, steps=3):
    actor = sarl_bench.load(policy, "inverted-pendulum").actor
    x = torch.randn(steps, 2, 4, 4, generator=torch.Generator().manual_seed(0))
    memory, taken = torch.zeros(2, 4, actor.memory_size), []
    for observation in x:
        memory[0, 1] = 0
        action, memory = actor.step(observation, memory)
        taken.append(action)
    return torch.stack(taken)


def typed_for_a_checker_only(obs: Unimported) -> Unimported:  # noqa: F821
    return tensor_policy(obs)


@pytest.mark.parametrize(
    "policy",
    [
        typed_for_a_checker_only,
        lambda obs: GAIN @ obs,
        lambda obs: np.asarray(obs) @ GAIN.T,
        lambda obs: [float(sum(g * o for g, o in zip(GAIN[0], obs, strict=True)))],
        lambda obs, deterministic=True: tensor_policy(obs),
        lambda obs: tensor_policy(obs) - obs.sum() + obs.sum(-1, keepdim=True),
    ],
)
def test_every_way_of_writing_a_policy_gives_the_same_actions(policy):
    torch.testing.assert_close(actions(policy), actions(tensor_policy), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("where", [{"workers": 2}, {"scheduler": "tcp://127.0.0.1:1"}])
@pytest.mark.parametrize("cause", ["names Unimported", "cannot pickle '_thread.lock'"])
def test_code_that_cannot_be_sent_is_scored_here_and_the_cause_is_named(
    monkeypatch, caplog, where, cause
):
    monkeypatch.setattr("sarl_bench.tasks.runner._BRIEF_SECONDS", 0)
    lock = threading.Lock()

    def annotated(_target: Unimported):  # noqa: F821
        return lambda view: view.box.center

    def locking(_target):
        with lock:
            return lambda view: view.box.center

    sarl_bench.register_attack("idle")(annotated if "Unimported" in cause else locking)
    options = {"attacks": "none,idle", "episodes": 2}
    card = sarl_bench.score(tensor_policy, "inverted-pendulum", **options, **where)
    assert card.worst_return == card.clean_return
    assert cause in caplog.text


def test_recurrent_policies_carry_and_reset_their_state():
    plain, smoothed = actions(tensor_policy), actions(Smoothing())
    torch.testing.assert_close(smoothed, actions(smoothing_by_row))
    torch.testing.assert_close(smoothed[1, 1], 0.9 * plain[1, 1] + 0.09 * plain[0, 1])
    torch.testing.assert_close(smoothed[:, 0, 1], 0.9 * plain[:, 0, 1])


def exploding(obs):
    raise KeyError("no such layer")


@pytest.mark.parametrize(
    ("policy", "error", "message"),
    [
        (lambda obs: obs, InputError, r"<lambda> returned actions of shape .* needs"),
        (torch.nn.Linear(7, 1), InputError, "Linear raised RuntimeError"),
        (lambda obs: tensor_policy(obs) * torch.nan, NotFiniteError, "<lambda> returned NaN"),
        (exploding, InputError, r"exploding raised KeyError at .*test_own_policies.py:\d+"),
        (Stateful(), InputError, "Stateful keeps state between calls"),
    ],
)
def test_a_broken_policy_is_named_before_any_run(policy, error, message):
    with pytest.raises(error, match=message):
        sarl_bench.load(policy, "inverted-pendulum")


def test_code_is_found_by_name_and_never_scored_from_a_stale_result(cli):
    Path("mine.py").write_text(
        "import numpy as np\n"
        "def build():\n"
        "    gain = np.load('gain.npy')\n"
        "    return lambda obs: gain @ obs\n"
    )
    for sign, balances in ((1, True), (-1, False)):
        np.save("gain.npy", sign * GAIN)
        card = sarl_bench.score("mine:build", "inverted-pendulum", attacks="none", **QUICK)
        assert (card.clean_return == 1000) == balances
    assert (
        "no attribute 'absent'"
        in cli("score", "mine.py:absent", "--env", "hopper", status=2).stderr
    )


def test_a_stochastic_policy_is_flagged_unless_it_says_so_and_repeats():
    def noisy(obs):
        return -tensor_policy(obs) + 0.3 * torch.randn(*obs.shape[:-1], 1)

    first = sarl_bench.score(noisy, "inverted-pendulum", attacks="mad", **QUICK)
    assert any("stochastic" in warning for warning in first.warnings)
    noisy.stochastic = True
    second = sarl_bench.score(noisy, "inverted-pendulum", attacks="mad", **QUICK)
    assert (second.results, second.warnings) == (first.results, [])


class Wrapped(torch.nn.Module):
    """A stored agent as a user's module, with an optional trick."""

    def __init__(self, path, trick=None, shrink=1.0):
        super().__init__()
        self.agent, self.trick = sarl_bench.load(path), trick
        self.mean, self.std = (
            torch.tensor(a).float() for a in (self.agent.normalizer.mean, self.agent.scale)
        )
        self.observation_scale = self.agent.scale / shrink

    def forward(self, obs):
        action = self.agent.actor(((obs - self.mean) / self.std).reshape(1, -1, 11))[0]
        tricks = {None: action, "detach": action.detach(), "reverse": 2 * action.detach() - action}
        return tricks[self.trick]


def test_hiding_gradients_gains_nothing_and_is_flagged(vanilla):
    honest, *tricks = (
        sarl_bench.score(
            Wrapped(vanilla, t), "hopper", attacks="search", budget=0.05, episodes=10, threat="own"
        )
        for t in (None, "detach", "reverse")
    )
    assert not honest.warnings
    for hiding in tricks:
        assert "estimated them from queries" in hiding.warnings[0]
        assert hiding.worst_return < 1.1 * honest.worst_return


def test_shrinking_its_own_scale_gains_nothing_under_fixed(vanilla):
    sarl_bench.register_attack("lean")(
        lambda _: lambda view: push(view, torch.tensor([1.0, 1, -1]))
    )
    honest, shrunk = (
        sarl_bench.score(
            Wrapped(vanilla, shrink=s), "hopper", attacks="lean", episodes=3, workers=1
        )
        for s in (1, 100)
    )
    assert shrunk.worst["own"].mean > 1.2 * honest.worst["own"].mean
    assert shrunk.worst["fixed"] == honest.worst["fixed"]
