"""A MuJoCo state as a flat drawing. It needs no OpenGL, so it works on any server."""

import itertools

import mujoco
import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from sarl_bench.envs.base import Array

_SUPERSAMPLING = 2
_SKY, _GROUND, _OUTLINE = "#f4f6f9", "#c5ccd6", "#1c2430"
_CIRCLE = np.stack([f(np.linspace(0, 2 * np.pi, 20)) for f in (np.cos, np.sin)], 1)
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))


class Sketcher:
    """From the side, or from above if every joint keeps the model in a horizontal plane."""

    def __init__(self, model: mujoco.MjModel, side: int) -> None:
        self._model, self._data, self._side = model, mujoco.MjData(model), side * _SUPERSAMPLING
        self._geoms = np.flatnonzero(model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE).tolist()
        hinges = model.jnt_axis[model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE]
        self._from_above = bool(len(hinges) and np.allclose(np.abs(hinges[:, 2]), 1))
        self._axes = [0, 1] if self._from_above else [0, 2]
        # Whatever has a fixed part, such as a rail, stays in place; the rest is followed.
        self._follows = not (model.geom_bodyid[self._geoms] == 0).any()
        mujoco.mj_kinematics(model, self._data)
        points = np.concatenate([self._outline(geom) for geom in self._geoms])
        self._span = 1.5 * np.ptp(points, axis=0).max()
        self._center = (points.min(0) + points.max(0)) / 2

    def _outline(self, geom: int) -> Array:
        """[points, 2], in metres; their convex hull is the geom's shadow."""
        kind, size = self._model.geom_type[geom], self._model.geom_size[geom]
        center, turn = self._data.geom_xpos[geom], self._data.geom_xmat[geom].reshape(3, 3)
        if kind == mujoco.mjtGeom.mjGEOM_BOX:
            return (center + _CORNERS * size @ turn.T)[:, self._axes]
        ends = (center + np.outer([-1, 1], size[1] * turn[:, 2]))[:, self._axes]
        return (ends[:, None] + size[0] * _CIRCLE).reshape(-1, 2)

    def __call__(self, qpos: Array) -> Image.Image:
        self._data.qpos[:] = qpos
        mujoco.mj_kinematics(self._model, self._data)
        center = (
            np.array([self._data.xipos[1, 0], self._center[1]]) if self._follows else self._center
        )
        image = Image.new("RGB", (self._side, self._side), _SKY)
        canvas = ImageDraw.Draw(image)

        def pixels(points: Array) -> list[float]:
            return (self._side * (0.5 + (points - center) * [1, -1] / self._span)).ravel().tolist()

        if self._follows:
            # Stripes on the ground show the speed.
            for left in np.floor(center[0]) + np.arange(-4, 5):
                canvas.rectangle(pixels(np.array([[left, 0], [left + 0.95, -9]])), _GROUND)
        depth = self._data.geom_xpos[:, 2] if self._from_above else -self._data.geom_xpos[:, 1]
        for geom in sorted(self._geoms, key=depth.__getitem__):
            points = self._outline(geom)
            color = tuple((255 * self._model.geom_rgba[geom, :3]).astype(int))
            canvas.polygon(pixels(points[ConvexHull(points).vertices]), color, _OUTLINE)
        return image.reduce(_SUPERSAMPLING)
