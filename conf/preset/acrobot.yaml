# @package _global_
# For neural_ail and neural_tail, as +preset=acrobot: tasks where an action pays off only later.
algo:
  lookahead: 10
