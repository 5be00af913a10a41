"""The paper's seven MuJoCo tasks."""

from functools import partial

import numpy as np

from sarl_bench.envs.base import Array, Indices
from sarl_bench.envs.mujoco_batch import MujocoSimulators


def _squared(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows, dtype=np.float64)


class _PlanarWalker(MujocoSimulators):
    frame_skip = 4
    reset_noise = 5e-3

    def observe(self, ids: Indices) -> Array:
        return np.concatenate([self.qpos[ids, 1:], self.qvel[ids].clip(-10, 10)], 1)

    def reward(self, ids: Indices, before: Array, actions: Array) -> Array:
        return self.speed(ids, before) + 1 - 1e-3 * _squared(actions)


class Hopper(_PlanarWalker):
    model_file = "hopper.xml"
    observation_size = 11

    def fallen(self, ids: Indices, observation: Array) -> Array:
        # Gymnasium also limits the joint angles to 100, which their stops never let them near.
        wild = np.abs(self.qvel[ids]).max(1) >= 100
        return (observation[:, 0] <= 0.7) | (np.abs(observation[:, 1]) >= 0.2) | wild


class Walker2d(_PlanarWalker):
    model_file = "walker2d.xml"
    observation_size = 17

    def fallen(self, ids: Indices, observation: Array) -> Array:
        height, pitch = observation[:, 0], observation[:, 1]
        return (height <= 0.8) | (height >= 2) | (np.abs(pitch) >= 1)


class HalfCheetah(MujocoSimulators):
    model_file = "half_cheetah.xml"
    frame_skip = 5
    observation_size = 17
    reset_noise = 0.1
    normal_velocity_noise = True

    def observe(self, ids: Indices) -> Array:
        return np.concatenate([self.qpos[ids, 1:], self.qvel[ids]], 1)

    def reward(self, ids: Indices, before: Array, actions: Array) -> Array:
        return self.speed(ids, before) - 0.1 * _squared(actions)


class Ant(MujocoSimulators):
    model_file = "ant.xml"
    frame_skip = 5
    observation_size = 111
    reset_noise = 0.1
    normal_velocity_noise = True
    derived_fields = ("xpos",)
    feels_contacts = True

    def measure(self, ids: Indices) -> Array:
        return self.derived["xpos"][ids, 1, 0]

    def observe(self, ids: Indices) -> Array:
        contacts = self.contact_forces[ids].clip(-1, 1)
        return np.concatenate([self.qpos[ids, 2:], self.qvel[ids], contacts], 1)

    def reward(self, ids: Indices, before: Array, actions: Array) -> Array:
        contact_cost = 5e-4 * _squared(self.contact_forces[ids].clip(-1, 1))
        return self.speed(ids, before) + 1 - 0.5 * _squared(actions) - contact_cost

    def fallen(self, ids: Indices, observation: Array) -> Array:
        return (observation[:, 0] < 0.2) | (observation[:, 0] > 1)


class Humanoid(MujocoSimulators):
    model_file = "humanoid.xml"
    frame_skip = 5
    observation_size = 376
    reset_noise = 1e-2
    derived_fields = ("cinert", "cvel", "qfrc_actuator", "xipos")
    feels_contacts = True

    def measure(self, ids: Indices) -> Array:
        mass = self.model.body_mass
        return (self.derived["xipos"][ids, :, 0] * mass).sum(1) / mass.sum()

    def observe(self, ids: Indices) -> Array:
        derived = [self.derived[field][ids].reshape(len(ids), -1) for field in self.derived_fields]
        parts = [self.qpos[ids, 2:], self.qvel[ids], *derived[:3], self.contact_forces[ids]]
        return np.concatenate(parts, 1)

    def reward(self, ids: Indices, before: Array, actions: Array) -> Array:
        # Both costs are those of the -v2 task; -v4 leaves the first unclipped and drops the second.
        control_cost = 0.1 * _squared(actions.clip(-0.4, 0.4))
        contact_cost = np.minimum(5e-7 * _squared(self.contact_forces[ids]), 10)
        return 1.25 * self.speed(ids, before) + 5 - control_cost - contact_cost

    def fallen(self, ids: Indices, observation: Array) -> Array:
        return (observation[:, 0] <= 1) | (observation[:, 0] >= 2)


class InvertedPendulum(MujocoSimulators):
    model_file = "inverted_pendulum.xml"
    frame_skip = 2
    observation_size = 4
    reset_noise = 0.01

    def observe(self, ids: Indices) -> Array:
        return np.concatenate([self.qpos[ids], self.qvel[ids]], 1)

    def reward(self, ids: Indices, before: Array, actions: Array) -> Array:
        return np.ones(len(ids))

    def fallen(self, ids: Indices, observation: Array) -> Array:
        return np.abs(observation[:, 1]) > 0.2


class Reacher(MujocoSimulators):
    model_file = "reacher.xml"
    frame_skip = 2
    observation_size = 11
    reset_noise = 0.1
    max_steps = 50
    derived_fields = ("xpos",)

    def initial_state(self, rng: np.random.Generator) -> tuple[Array, Array]:
        qpos = self.model.qpos0 + rng.uniform(-self.reset_noise, self.reset_noise, self.model.nq)
        qpos[2:] = 1
        while np.linalg.norm(qpos[2:]) >= 0.2:
            qpos[2:] = rng.uniform(-0.2, 0.2, 2)
        return qpos, rng.uniform(-0.005, 0.005, self.model.nv) * [1, 1, 0, 0]

    def _miss(self, ids: Indices) -> Array:
        fingertip, target = self.model.body("fingertip").id, self.model.body("target").id
        return self.derived["xpos"][ids, fingertip] - self.derived["xpos"][ids, target]

    def measure(self, ids: Indices) -> Array:
        return np.linalg.norm(self._miss(ids), axis=1)

    def observe(self, ids: Indices) -> Array:
        angles, goal = self.qpos[ids, :2], self.qpos[ids, 2:]
        parts = [np.cos(angles), np.sin(angles), goal, self.qvel[ids, :2], self._miss(ids)]
        return np.concatenate(parts, 1)

    def reward(self, ids: Indices, before: Array, actions: Array) -> Array:
        return -before - _squared(actions)


hopper = partial(Hopper.environment, "hopper", epsilon=0.075)
walker2d = partial(Walker2d.environment, "walker2d", epsilon=0.05)
humanoid = partial(Humanoid.environment, "humanoid", epsilon=0.075)
halfcheetah = partial(HalfCheetah.environment, "halfcheetah", epsilon=0.15)
ant = partial(Ant.environment, "ant", epsilon=0.15)
inverted_pendulum = partial(InvertedPendulum.environment, "inverted-pendulum", epsilon=0.3)
reacher = partial(Reacher.environment, "reacher", epsilon=1.5)
