import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import httpx2

from descant.online import OnlineBlend
from descant.online.ledger import Ledger


def test_other_addresses_need_a_token(run):
    assert "needs a token" in run("serve", "--host", "0.0.0.0", status=2).stderr
    assert not Path("descant.db").exists()


def test_killed_under_load_it_loses_nothing_acknowledged(tmp_path):
    path, acknowledged = tmp_path / "l.db", {}

    def said(case):
        return {"a": case % 10 / 10, "b": case % 7 / 7}

    def client(url, first, enough):
        with (
            httpx2.Client(base_url=url, trust_env=False, timeout=60) as http,
            suppress(httpx2.TransportError),
        ):
            for case in range(first, first + 5000):
                answer = http.post("/predict", json={"case_id": case, "predictions": said(case)})
                acknowledged[case] = answer.json()["fused"]
                if case == first + 40:
                    enough.set()

    for life in range(3):
        command = [
            sys.executable,
            "-m",
            "descant",
            "serve",
            path,
            "--port",
            "0",
            "--default",
            "0",
            "--window",
            "30",
        ]
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
            ThreadPoolExecutor(4) as pool,
        ):
            try:
                url, enough = server.stdout.readline().split()[-1], threading.Event()
                clients = [
                    pool.submit(client, url, 10_000 * (4 * life + i), enough) for i in range(4)
                ]
                assert enough.wait(60)
            finally:
                server.kill() if life < 2 else server.terminate()
        assert [each.exception() for each in clients] == [None] * 4

    assert [file.name for file in tmp_path.iterdir()] == ["l.db"]  # A clean stop leaves one file.
    live = OnlineBlend([0, 1], default=0, window=30)
    with closing(Ledger(path)) as ledger:
        order = [
            int(case) for (case,) in ledger._db.execute("SELECT id FROM cases ORDER BY number")
        ]
        uninterrupted = {case: live.predict(case, said(case)) for case in order}
        assert acknowledged.items() <= uninterrupted.items()
        assert ledger.live.weights == live.weights
