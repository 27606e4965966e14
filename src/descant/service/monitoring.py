"""Prometheus metrics."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

_COUNTERS = {
    "cases": "Cases answered.",
    "labelled": "Labels received.",
    "expired": "Cases that left the window without a label.",
    "held": "Labels not learned from, because the feed was one-sided.",
}
_GAUGES = {
    "pending": "Cases that await a label.",
    "open": "Cases that members posted to, not yet closed.",
}


@dataclass(frozen=True)
class _Collector:
    status: dict[str, Any]

    def collect(self) -> Iterator[Metric]:
        for family, described in ((CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES)):
            for name, text in described.items():
                yield family(f"descant_{name}", text, value=self.status["counts"][name])
        weights = GaugeMetricFamily(
            "descant_member_weight", "A member's share of the weight.", labels=["member"]
        )
        for member, weight in self.status["weights"].items():
            weights.add_metric([member], weight)
        yield weights


def metrics_text(status: dict[str, Any]) -> bytes:
    return generate_latest(_Collector(status))
