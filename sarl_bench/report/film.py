"""Traced episodes side by side, as an animated GIF."""

import io
from collections.abc import Callable, Mapping

import mujoco
import numpy as np
from PIL import Image, ImageDraw

from sarl_bench.envs.base import Array, Environment
from sarl_bench.errors import InputError
from sarl_bench.report.numbers import number
from sarl_bench.report.sketch import Sketcher

Trace = Mapping[str, Array]
Camera = Callable[[Trace, int], Image.Image]
"""Draws one step of a trace."""
_SIDE, _CAPTION, _GAP = 252, 24, 6
_FRAME_MILLISECONDS = 50
_MAX_FRAMES = 300


def camera_for(env: Environment) -> tuple[Camera, float]:
    """The camera, and the seconds that one step lasts. On Atari it shows what the agent sees."""
    if env.image:
        side = env.image[1]

        def screen(trace: Trace, step: int) -> Image.Image:
            frame = (255 * trace["seen"][step]).round().astype(np.uint8).reshape(side, side).T
            return Image.fromarray(frame).resize((_SIDE, _SIDE), Image.Resampling.NEAREST)

        return screen, 4 / 60
    simulators = env.simulators(1, 1)
    if not isinstance(model := getattr(simulators, "model", None), mujoco.MjModel):
        raise InputError(f"{env.name} cannot be drawn. Record a MuJoCo task or an Atari game.")
    sketcher = Sketcher(model, _SIDE)
    return lambda trace, step: sketcher(trace["qpos"][step]), simulators.dt  # type: ignore[attr-defined]


def film(camera: Camera, step_seconds: float, traces: Mapping[str, Trace], steps: int) -> bytes:
    """`traces` holds one episode for each caption. A long one plays faster, to stay small."""
    steps = min(steps, max(len(trace["reward"]) for trace in traces.values()))
    stride = max(round(_FRAME_MILLISECONDS / 1000 / step_seconds), -(-steps // _MAX_FRAMES))
    frames = []
    for step in sorted({*range(0, steps, stride), steps - 1}):
        frame = Image.new("RGB", (len(traces) * (_SIDE + _GAP) - _GAP, _SIDE + _CAPTION), "white")
        for place, (caption, trace) in enumerate(traces.items()):
            last, left = len(trace["reward"]) - 1, place * (_SIDE + _GAP)
            frame.paste(camera(trace, min(step, last)), (left, _CAPTION))
            earned = trace["reward"][: step + 1].sum()
            text = f"{caption}: {earned:.0f}" if earned % 1 == 0 else f"{caption}: {number(earned)}"
            ImageDraw.Draw(frame).text(
                (left + 4, 3), text + " (over)" * (step > last), "black", font_size=14
            )
        frames.append(frame.quantize(32, dither=Image.Dither.NONE))
    content, durations = io.BytesIO(), [_FRAME_MILLISECONDS] * (len(frames) - 1) + [1500]
    frames[0].save(
        content, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0
    )
    return content.getvalue()
