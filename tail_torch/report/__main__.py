"""`python -m tail_torch.report`, the same as `tail-report`."""

from tail_torch.report.command import main

main()
