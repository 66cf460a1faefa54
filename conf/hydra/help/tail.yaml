defaults:
  - default

app_name: tail-torch
header: |
  Learn a policy from demonstrations. For example:
    python train.py algo=mbtail env=reset_cliff seeds=20
    python train.py env=file env.path=plant.npz demos.path=log.csv
footer: |
  docs/configuration.md explains every key.
