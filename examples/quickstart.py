"""Build a task, learn from demonstrations, act, evaluate, save and load."""

import tail_torch as tt

task = tt.make_task(tt.envs.Gridworld(size=8))  # Or tt.envs.File("plant.npz"), or a tt.MDP.
demos = task.demonstrate(20)  # Or tt.load_demos("log.csv", task).
policy = tt.fit(task, demos).policy

print("action:", policy.act(state=0, step=0))
print("value gap:", tt.evaluate(task, policy)[0]["value_gap"])

policy.save("outputs/quickstart.npz")
loaded = tt.Policy.load("outputs/quickstart.npz")
print("action of the loaded policy:", loaded.act(state=0, step=0))
