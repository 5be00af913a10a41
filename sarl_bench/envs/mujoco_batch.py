"""Stepping and resetting a batch of MuJoCo simulations; subclasses say what the task is."""

from abc import ABC, abstractmethod
from typing import ClassVar

import mujoco
import numpy as np
from mujoco.batch import Batch

from sarl_bench.envs import physics
from sarl_bench.envs.base import Array, Environment, Indices


class MujocoSimulators(ABC):
    """Episodes equal those of Gymnasium's -v4 class with the same model, seed and actions."""

    model_file: ClassVar[str]
    frame_skip: ClassVar[int]
    observation_size: ClassVar[int]
    reset_noise: ClassVar[float]
    normal_velocity_noise: ClassVar[bool] = False
    max_steps: ClassVar[int] = 1000
    derived_fields: ClassVar[tuple[str, ...]] = ()
    feels_contacts: ClassVar[bool] = False

    def __init__(self, count: int, threads: int) -> None:
        self.model = physics.paper_model(self.model_file)
        self.dt = self.model.opt.timestep * self.frame_skip
        self._batch = Batch(self.model, count, threads, persistent=self.feels_contacts)
        self.qpos, self.qvel, self._ctrl = map(self._batch.bind, ("qpos", "qvel", "ctrl"))
        self.derived = {field: self._batch.bind(field) for field in self.derived_fields}
        self.contact_forces = np.zeros((count, self.model.nbody * 6))
        self._scratch = mujoco.MjData(self.model)

    @classmethod
    def environment(cls, name: str, epsilon: float) -> Environment:
        low, high = physics.paper_model(cls.model_file).actuator_ctrlrange.T.astype(np.float32)
        return Environment(name, cls.observation_size, low, high, cls.max_steps, cls, epsilon, name)

    def reset(self, ids: Indices, seeds: Array) -> Array:
        self._batch.reset(ids, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        for sim, seed in zip(ids, seeds, strict=True):
            self.qpos[sim], self.qvel[sim] = self.initial_state(np.random.default_rng(seed))
        self._batch.forward(ids)
        self.contact_forces[ids] = 0
        return self.observe(ids)

    def step(self, ids: Indices, actions: Array) -> tuple[Array, Array, Array]:
        before = self.measure(ids)
        self._ctrl[ids] = actions
        self._batch.step(ids, self.frame_skip)
        if self.feels_contacts:
            # A batch fills cfrc_ext only for sensors, and then at another stage than Gymnasium.
            for sim in ids:
                mujoco.mj_rnePostConstraint(self.model, self._batch.get_data(sim, self._scratch))
                self.contact_forces[sim] = self._scratch.cfrc_ext.ravel()
        observation = self.observe(ids)
        return observation, self.reward(ids, before, actions), self.fallen(ids, observation)

    def internals(self, ids: Indices) -> dict[str, Array]:
        return {"qpos": self.qpos[ids], "qvel": self.qvel[ids]}

    def initial_state(self, rng: np.random.Generator) -> tuple[Array, Array]:
        noise = self.reset_noise
        qpos = self.model.qpos0 + rng.uniform(-noise, noise, self.model.nq)
        if self.normal_velocity_noise:
            return qpos, noise * rng.standard_normal(self.model.nv)
        return qpos, rng.uniform(-noise, noise, self.model.nv)

    def measure(self, ids: Indices) -> Array:
        """[n], what the reward needs from before the step: by default the forward position."""
        return self.qpos[ids, 0]

    def speed(self, ids: Indices, before: Array) -> Array:
        return (self.measure(ids) - before) / self.dt

    def fallen(self, ids: Indices, observation: Array) -> Array:
        return np.zeros(len(ids), bool)

    @abstractmethod
    def observe(self, ids: Indices) -> Array: ...

    @abstractmethod
    def reward(self, ids: Indices, before: Array, actions: Array) -> Array: ...
