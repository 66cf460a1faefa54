"""Run an algorithm on an environment: `python train.py algo=mbtail env=reset_cliff`."""

import gc

gc.disable()  # Importing torch is a fifth faster so; `train` turns the collector back on.

import hydra  # noqa: E402
from omegaconf import DictConfig  # noqa: E402

from tail_torch.cli import prepare_command, train  # noqa: E402


@hydra.main(config_path="conf", config_name="config", version_base="1.3")
def main(config: DictConfig) -> None:
    train(config)


if __name__ == "__main__":
    prepare_command()
    main()
