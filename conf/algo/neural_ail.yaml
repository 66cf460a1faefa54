# @package _global_
defaults:
  - override /reward: mlp
  - override /policy: mlp

algo:
  _target_: tail_torch.neural.NeuralAIL
  reward: ${reward}
  policy: ${policy}
  steps: 30000 # Every environment step that learning takes.
  discount: 0.99
  temperature: 0.08
  lookahead: 2 # Steps of reward in each of the critic's targets.
  penalty: 2.0 # On the discriminator's gradient.
  anchor: 2.0 # The weight of the policy's cloning loss on the demonstrated steps.
  rate: 0.002
  updates: 24 # Of the critic, after every 40 steps.
