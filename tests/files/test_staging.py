import os
import signal
import subprocess
import time

from tests.support.processes import started


def test_unbuffered_stdout_loses_nothing_when_the_job_is_paused(folder):
    ids = "".join(f"{n}\n" for n in range(100_000))
    (folder / "in.csv").write_text(f"id\n{ids}")
    keys = "input.filename=in.csv\noutput.filename=-\noutput.template=@id@\n"
    (folder / "job.properties").write_text(keys)
    unbuffered = {**os.environ, "PYTHONUNBUFFERED": "1"}
    with started("run", "job.properties", stdout=subprocess.PIPE, env=unbuffered) as job:
        first = job.stdout.readline()
        time.sleep(0.2)  # For the pipe to fill.
        job.send_signal(signal.SIGSTOP)
        os.waitpid(job.pid, os.WUNTRACED)
        job.send_signal(signal.SIGCONT)
        assert (first + job.stdout.read()).split() == ids.split()
        assert job.wait(60) == 0
