# @package _global_
# docs/neural.md explains each key. A round of updates follows every 40 steps.
defaults:
  - override /reward: mlp
  - override /policy: smooth

algo:
  _target_: tail_torch.neural.NeuralAIL
  steps: 30000 # Every environment step that learning takes.
  warm_up: 500
  batch: 128
  actions: true # With false, it imitates the observations alone.

  reward: ${reward}
  discriminator: {_target_: tail_torch.neural.discriminators.Discriminator, _partial_: true}
  loss: {_target_: tail_torch.neural.losses.bounded_difference, _partial_: true}
  form: {_target_: tail_torch.neural.losses.bounded, _partial_: true}
  absorbing: true
  penalty: 1.0
  reward_rate: 0.0007
  reward_updates: 4

  critic: {_target_: tail_torch.models.networks.NormedMLP, _partial_: true, hidden: [128, 128]}
  critics: 2
  discount: null # 0.995 for discrete actions, and else 0.98.
  lookahead: null # From 3 to 10, by the tempo of the demonstrations.
  decay: 0.2
  optimism: 0.0
  expert_share: 0.25
  rate: 0.001
  updates: 40

  policy: ${policy}
  cloning_updates: 1000
  jitter: 0.2
  anchor: 0.36
  exploration: 0.4
  inertia: 0.4
  temperature: 0.08
