"""The benchmarks' networks as ordinary torch modules. auto_LiRPA's Python imports this too."""

from torch import nn

SIZES = {"hopper": (11, 3), "humanoid": (376, 17), "pong": (84 * 84, 4)}


def plain_module(regularizer, task):
    """PPO's policy for `kl`, DDPG's actor for `l2`, and one head of the paper's DQN for `hinge`."""
    inputs, outputs = SIZES[task]
    if regularizer == "kl":
        body = [nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh()]
        return nn.Sequential(*body, nn.Linear(64, outputs))
    if regularizer == "l2":
        body = [nn.Linear(inputs, 400), nn.ReLU(), nn.Linear(400, 300), nn.ReLU()]
        return nn.Sequential(*body, nn.Linear(300, outputs))
    body = [nn.Conv2d(1, 32, 8, 4), nn.ReLU(), nn.Conv2d(32, 64, 4, 2), nn.ReLU()]
    body += [nn.Conv2d(64, 64, 3), nn.ReLU(), nn.Flatten(), nn.Linear(3136, 512), nn.ReLU()]
    return nn.Sequential(*body, nn.Linear(512, outputs))


def input_shape(task):
    return (1, 84, 84) if task == "pong" else SIZES[task][:1]
