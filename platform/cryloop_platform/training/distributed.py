"""One stage of training over several processes, by Lightning's DDP.

Each process takes a slice of the very same batches.
"""

import os
import pickle
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack

import torch

from cryloop_platform.errors import UserError
from cryloop_platform.system.parallel import cores
from cryloop_platform.training import curves


def run_in_processes(work: Callable[[], None], count: int) -> None:
    """Runs `work` in `count` fresh interpreters that can join one DDP group.

    Lightning's own launcher would run the whole command again in each.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    loopback = socket.if_nameindex()[0][1]
    shared = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "WORLD_SIZE": str(count),
        "NODE_RANK": "0",
    }
    shared |= {
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
        "OMP_NUM_THREADS": str(max(cores() // count, 1)),
    }
    with ExitStack() as running:
        ranks = []
        for rank in range(count):
            process = subprocess.Popen(
                [sys.executable, "-m", __name__],
                stdin=subprocess.PIPE,
                env=os.environ | shared | {"LOCAL_RANK": str(rank)},
            )
            ranks.append(running.enter_context(process))
            running.callback(process.kill)
        for process in ranks:
            assert process.stdin
            # Through our own pipe: no file is ever unpickled.
            pickle.dump((work, curves.current()), process.stdin)
            process.stdin.close()
        while any(process.poll() != 0 for process in ranks):
            if any(process.poll() for process in ranks):
                raise UserError(
                    "A training process failed, for the reason above. Running this again resumes."
                )
            time.sleep(0.1)


if __name__ == "__main__":
    given_work, given_curves = pickle.load(sys.stdin.buffer)
    try:
        with curves.recording(given_curves):
            given_work()
    except UserError as error:
        sys.exit(str(error))
    torch.distributed.barrier()
    os._exit(0)  # while Python shuts down, Gloo's threads may abort a process whose work is done
