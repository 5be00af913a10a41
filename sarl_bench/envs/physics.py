"""Gymnasium's model files, with the masses and inertias that MuJoCo 1.5 gave them."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np


def _read(file: str) -> tuple[str, float | None]:
    """A model's XML, less the deprecated `settotalmass`, whose value is returned beside it."""
    gymnasium = find_spec("gymnasium")
    assert gymnasium
    assert gymnasium.origin
    root = ElementTree.parse(Path(gymnasium.origin).parent / "envs/mujoco/assets" / file).getroot()
    total_mass = next(root.iter("compiler")).attrib.pop("settotalmass", None)
    return ElementTree.tostring(root, encoding="unicode"), float(total_mass) if total_mass else None


def _with_cylinders(xml: str) -> mujoco.MjModel:
    """The model with each capsule of radius r replaced by a cylinder r/2 longer at each end."""
    spec = mujoco.MjSpec.from_string(xml)
    for geom in spec.geoms:
        if geom.type != mujoco.mjtGeom.mjGEOM_CAPSULE:
            continue
        geom.type = mujoco.mjtGeom.mjGEOM_CYLINDER
        extension = geom.size[0] / 2
        if np.isnan(geom.fromto[0]):
            geom.size[1] += extension
        else:
            axis = geom.fromto[3:] - geom.fromto[:3]
            axis *= extension / np.linalg.norm(axis)
            geom.fromto = geom.fromto + np.concatenate([-axis, axis])
    return spec.compile()


@cache
def paper_model(file: str) -> mujoco.MjModel:
    """Capsules collide as capsules but weigh as cylinders. Callers must not change the model."""
    xml, total_mass = _read(file)
    model, heavy = mujoco.MjModel.from_xml_string(xml), _with_cylinders(xml)
    for field in ("body_mass", "body_inertia", "body_ipos", "body_iquat"):
        getattr(model, field)[:] = getattr(heavy, field)
    # These shortcuts were worked out for the inertial frames just replaced.
    for field in ("body_sameframe", "geom_sameframe", "site_sameframe"):
        getattr(model, field)[:] = 0
    if total_mass:
        mujoco.mj_setTotalmass(model, total_mass)
    # An unstable simulation should show as a non-finite observation, not restart in silence.
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_AUTORESET.value
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model
