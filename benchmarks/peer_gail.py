"""`imitation`'s GAIL with SAC. peer.py runs this in an environment that has `imitation`.

It gets our learners' network sizes, batch, step sizes and discount. Its replay is relabelled with
the current reward, as ours is, which `imitation` does not do by default.
"""

import json
import sys
import time

import gymnasium
import numpy as np
import torch
from imitation.algorithms.adversarial.gail import GAIL
from imitation.data.types import Transitions
from imitation.policies.replay_buffer_wrapper import ReplayBufferRewardWrapper
from imitation.rewards.reward_nets import BasicRewardNet
from imitation.util import logger
from imitation.util.networks import RunningNorm
from stable_baselines3 import SAC
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

ROUND, BATCH = 100, 128


def learn(
    task: str, demos: str, seed: int, steps: int, points: int, episodes: int
) -> list[tuple[int, float, float]]:
    """The steps, the CPU seconds and the greedy policy's return at each point of the curve."""
    torch.set_num_threads(1)
    start, env = time.process_time(), make_vec_env(lambda: gymnasium.make(task), seed=seed)
    with np.load(demos) as file:
        shown = Transitions(**file, infos=np.array([{}] * len(file["obs"])))
    spaces = env.observation_space, env.action_space
    reward = BasicRewardNet(*spaces, hid_sizes=(64, 64), normalize_input_layer=RunningNorm)
    relabelling = {
        "replay_buffer_class": ReplayBuffer,
        "reward_fn": lambda *step, **named: gail.reward_train.predict_processed(*step, **named),
    }
    sac = SAC(
        "MlpPolicy",
        env,
        learning_rate=1e-3,
        buffer_size=steps,
        learning_starts=500,
        batch_size=BATCH,
        tau=0.02,
        gamma=0.98,
        replay_buffer_class=ReplayBufferRewardWrapper,
        replay_buffer_kwargs=relabelling,
        policy_kwargs={"net_arch": [128, 128]},
        seed=seed,
        device="cpu",
    )
    gail = GAIL(
        demonstrations=shown,
        demo_batch_size=min(BATCH, len(shown)),
        venv=env,
        gen_algo=sac,
        reward_net=reward,
        gen_train_timesteps=ROUND,
        n_disc_updates_per_round=2,
        gen_replay_buffer_capacity=steps,
        disc_opt_kwargs={"lr": 7e-4},
        allow_variable_horizon=True,
        custom_logger=logger.configure(f"{demos}.log", []),
    )
    judged, curve = make_vec_env(lambda: gymnasium.make(task), episodes, seed=seed + 1), []
    for _ in range(points):
        gail.train(steps // points)
        value, _ = evaluate_policy(sac, judged, episodes)
        curve.append((sac.num_timesteps, time.process_time() - start, float(value)))
    return curve


if __name__ == "__main__":
    print(json.dumps(learn(*json.loads(sys.argv[1]))))
