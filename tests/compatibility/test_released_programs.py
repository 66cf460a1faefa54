import subprocess
import sys
from pathlib import Path


def test_the_programs_of_the_released_manual_still_run():
    script = Path(__file__).with_name("released_programs.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert "action of the loaded policy" in done.stdout and "return after loading" in done.stdout
