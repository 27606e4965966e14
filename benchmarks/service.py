"""The service on loopback: its rate and latency, its restart time, and kills under load."""

import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from harness import arguments, run_parts

from descant.online import OnlineBlend
from descant.online.ledger import Ledger

CLIENTS, SECONDS = 16, 8
ROWS = [
    {f"m{i}": round(v, 4) for i, v in enumerate(row)}
    for row in np.random.default_rng(0).random((997, 20)).tolist()
]


@contextmanager
def server(ledger):
    command = [sys.executable, "-m", "descant", "serve", str(ledger), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, int(process.stdout.readline().rpartition(":")[2])
        finally:
            process.kill()


async def connect(port):
    """A bare HTTP client, so that the load leaves the server a core."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def post(path, body):
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        headers = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(
            int(headers.lower().split(b"content-length:")[1].split()[0])
        )
        assert headers.startswith(b"HTTP/1.1 200"), answer
        return answer

    return post


def rate(options):
    texts = [json.dumps(row) for row in ROWS]

    async def client(port, name, batch, latencies):
        post, stop, count = await connect(port), time.perf_counter() + SECONDS, 0
        while (start := time.perf_counter()) < stop:
            cases = [
                f'{{"case_id":"{name}-{count + i}","predictions":{texts[(count + i) % 997]}}}'
                for i in range(batch)
            ]
            await (
                post("/predict", cases[0])
                if batch == 1
                else post("/predict/batch", f'{{"cases":[{",".join(cases)}]}}')
            )
            latencies.append(time.perf_counter() - start)
            count += batch

    async def load(port, batch, latencies):
        await asyncio.gather(
            *(client(port, f"{random.random()}", batch, latencies) for _ in range(CLIENTS))
        )

    with tempfile.TemporaryDirectory() as folder:
        ledger, total = Path(folder, "ledger.db"), 0
        for batch in (1, 100, 500, 500, 1):
            start = time.perf_counter()
            with server(ledger) as (_, port):
                started, latencies = time.perf_counter(), []
                asyncio.run(load(port, batch, latencies))
                speed = batch * len(latencies) / (time.perf_counter() - started)
            print(
                f"start on {total:,} cases: {started - start:.1f} s; batches of {batch}: "
                f"{speed:,.0f} predictions a second, p99 {1000 * np.quantile(latencies, 0.99):.0f} ms",
                flush=True,
            )
            total += batch * len(latencies)


def kills(options):
    """One client's ordered calls, resent after each kill, must give an uninterrupted run's weights."""
    calls, done = [], 0
    for case in range(400_000):
        calls.append(("/predict", {"case_id": str(case), "predictions": ROWS[case % 997]}))
        if case >= 20:
            calls.append(
                (
                    "/label",
                    {"case_id": str(case - 20), "truth": int(ROWS[(case - 20) % 997]["m3"] > 0.5)},
                )
            )

    async def send(port, process):
        nonlocal done
        post = await connect(port)
        asyncio.get_running_loop().call_later(random.uniform(0.2, 0.6), process.kill)
        try:
            while True:
                await post(calls[done][0], json.dumps(calls[done][1]))
                done += 1
        except (ConnectionError, asyncio.IncompleteReadError):
            pass

    with tempfile.TemporaryDirectory() as folder:
        path, live = Path(folder, "ledger.db"), OnlineBlend([0, 1])
        for _ in range(50):
            with server(path) as (process, port):
                asyncio.run(send(port, process))
        ledger = Ledger(path)
        stored = ledger.live.counts["cases"] + ledger.live.counts["labelled"]
        for route, body in calls[:stored]:
            (live.predict if route == "/predict" else live.learn)(*body.values())
        print(
            f"50 kills: {done:,} calls acknowledged, {stored:,} stored; "
            f"same weights: {live.weights == ledger.live.weights}"
        )
        ledger.close()


if __name__ == "__main__":
    run_parts(arguments(__doc__), rate, kills)
